//! Telling diverging values from large ones, by the size of the prediction errors.

use crate::elementary::larger;
use crate::{Error, Result};

/// An error this many times the size of the rewards and starting values gets a closer look.
pub const SUSPICIOUS: f64 = 1e3;
/// No sound update errs by this many times a suspicious error.
const IMPLAUSIBLE: f64 = 1e8;

/// Judges an error that is past `alarm`, and raises that as far as the reward explains.
#[inline(always)]
pub fn check_error(alarm: &mut f64, error: f64, reward: f64, steps: u64) -> Result<()> {
    *alarm = larger(*alarm, SUSPICIOUS * reward.abs());
    if steps == 1 {
        // Nothing has diverged yet, and large features make values far larger than weights.
        *alarm = larger(*alarm, error.abs());
    }
    if error.abs() < IMPLAUSIBLE * *alarm { Ok(()) } else { Err(Error::Diverged) }
}
