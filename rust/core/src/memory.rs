//! Refusing a request before the system kills the process for it.

use sysinfo::System;

use crate::{Error, Result};

/// Below this, asking the system costs more than the work.
const NEGLIGIBLE_BYTES: f64 = 32e6;

/// Fails unless `bytes` more will fit. Sizes are floats, so that adding them up cannot overflow.
///
/// `what` completes "... would need 3 GB", and `fix` says what to lower.
pub fn ensure(bytes: f64, what: &str, fix: &str) -> Result<()> {
    if bytes <= NEGLIGIBLE_BYTES {
        return Ok(());
    }
    let available = available_bytes() as f64;
    let shortage = if bytes > available {
        format!("only {:.2} GB is available", available / 1e9)
    } else if std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes as usize).is_err()
    {
        "that passes this process's memory limit".to_owned()
    } else {
        return Ok(());
    };
    let gigabytes = bytes / 1e9;
    Err(Error::Memory(format!(
        "{what} would need {gigabytes:.2} GB of memory, but {shortage}; {fix}"
    )))
}

fn available_bytes() -> u64 {
    let mut system = System::new();
    system.refresh_memory();
    // A container's page cache can be reclaimed, so only its resident memory counts as taken.
    let in_container =
        system.cgroup_limits().map_or(u64::MAX, |cap| cap.total_memory.saturating_sub(cap.rss));
    system.available_memory().min(in_container)
}
