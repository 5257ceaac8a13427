//! How many steps, episodes or pulls one point of a curve covers.

/// The narrowest of 1, 2, 10, 20, 100, ... that fits `length` into at most `points` windows.
///
/// Each width divides the next, so a curve that grows merges whole windows, and ends the same
/// whether or not it was paused.
pub fn width(length: u64, points: usize) -> u64 {
    let mut width = 1u64;
    for factor in [2, 5].into_iter().cycle() {
        if length.div_ceil(width) <= points.max(1) as u64 {
            break;
        }
        width = width.saturating_mul(factor);
    }
    width
}
