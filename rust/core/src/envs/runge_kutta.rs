//! The classical Runge-Kutta method.

/// The state after `tick`, where `first` is `rates(state)`.
#[inline(always)]
pub fn runge_kutta<const N: usize>(
    state: [f64; N],
    first: [f64; N],
    tick: f64,
    rates: impl Fn([f64; N]) -> [f64; N],
) -> [f64; N] {
    let after = |time: f64, rates: [f64; N]| std::array::from_fn(|i| state[i] + time * rates[i]);
    let second = rates(after(tick / 2.0, first));
    let third = rates(after(tick / 2.0, second));
    let fourth = rates(after(tick, third));
    let sum = std::array::from_fn(|i| first[i] + 2.0 * second[i] + 2.0 * third[i] + fourth[i]);
    after(tick / 6.0, sum)
}
