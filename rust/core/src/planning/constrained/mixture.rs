//! The best mixture of a few policies that meets some budgets: a small linear program.
//!
//! It has a row for each budget, and a last one that makes the weights sum to 1. Rows and columns
//! arrive one by one, and neither spoils the basis, so the simplex method goes on from it.

/// A gain below this share of its own terms is rounding.
const NOISE: f64 = 1e-13;
/// Smaller pivots are rounding.
const LEAST_PIVOT: f64 = 1e-11;

/// A deterministic policy.
pub struct Column {
    pub actions: Vec<u32>,
    /// Its expected discounted sum of each cost, and last of minus the reward.
    pub totals: Vec<f64>,
    /// The same for the sizes of those.
    pub sizes: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Variable {
    /// What is left of a budget.
    Slack(usize),
    Weight(usize),
}

/// It lowers the first total that has no budget yet.
pub struct Mixture {
    columns: Vec<Column>,
    /// Each with the unit that its row is measured in.
    budgets: Vec<(f64, f64)>,
    basis: Vec<Variable>,
    /// The value of each variable in the basis.
    levels: Vec<f64>,
    /// By how much a further unit of each budget would lower the objective.
    pub prices: Vec<f64>,
}

impl Mixture {
    pub fn new(first: Column) -> Self {
        let (basis, levels) = (vec![Variable::Weight(0)], vec![1.0]);
        Self { columns: vec![first], budgets: Vec::new(), basis, levels, prices: Vec::new() }
    }

    /// The policies that it mixes, with their weights.
    pub fn parts(&self) -> impl Iterator<Item = (&Column, f64)> {
        self.basis.iter().zip(&self.levels).filter_map(|(variable, &level)| match variable {
            Variable::Weight(column) if level > 0.0 => Some((&self.columns[*column], level)),
            _ => None,
        })
    }

    pub fn total(&self, index: usize) -> f64 {
        self.parts().map(|(column, weight)| weight * column.totals[index]).sum()
    }

    pub fn size(&self, index: usize) -> f64 {
        self.parts().map(|(column, weight)| weight * column.sizes[index]).sum()
    }

    /// The scale of a budget's row, a few roundings of which the weights cannot resolve.
    pub fn unit(&self, index: usize) -> f64 {
        self.budgets[index].1
    }

    /// Holds the objective to a budget that it meets, and turns to the next total.
    pub fn constrain(&mut self, budget: f64) {
        let row = self.budgets.len();
        let unit = self.columns.iter().fold(budget.abs(), |most, c| most.max(c.sizes[row]));
        self.budgets.push((budget, if unit > 0.0 { unit } else { 1.0 }));
        self.basis.push(Variable::Slack(row));
        self.optimise();
    }

    /// Adds a policy. Returns whether the mixture had any use for it.
    pub fn offer(&mut self, column: Column) -> bool {
        if self.columns.iter().any(|known| known.totals == column.totals) {
            return false;
        }
        let is_used = |column: &usize| self.basis.contains(&Variable::Weight(*column));
        if self.columns.len() > 10 * self.basis.len()
            && let Some(oldest) = (0..self.columns.len()).find(|column| !is_used(column))
        {
            self.columns.remove(oldest);
            for variable in &mut self.basis {
                if let Variable::Weight(column) = variable {
                    *column -= usize::from(*column > oldest);
                }
            }
        }
        self.columns.push(column);
        self.optimise()
    }

    /// A variable's entry in each row, and its cost.
    fn entries(&self, variable: Variable) -> (Vec<f64>, f64) {
        let rows = self.budgets.len();
        match variable {
            Variable::Slack(row) => ((0..=rows).map(|at| f64::from(at == row)).collect(), 0.0),
            Variable::Weight(column) => {
                let totals = &self.columns[column].totals;
                let excesses = self.budgets.iter().zip(totals).map(|((b, unit), c)| (c - b) / unit);
                (excesses.chain([1.0]).collect(), totals[rows])
            }
        }
    }

    /// Pivots to the optimum. Returns whether the basis changed.
    fn optimise(&mut self) -> bool {
        let (rows, first_basis) = (self.budgets.len(), self.basis.clone());
        let weights = (0..self.columns.len()).map(Variable::Weight);
        let all = (0..rows).map(Variable::Slack).chain(weights);
        let variables: Vec<_> = all.map(|variable| (variable, self.entries(variable))).collect();
        // The limit only ends a cycle of degenerate pivots.
        for pivots_left in (0..50 * (rows + 1)).rev() {
            let (columns, costs): (Vec<_>, Vec<_>) =
                self.basis.iter().map(|&variable| self.entries(variable)).unzip();
            let transposed = (0..=rows).map(|row| columns.iter().map(|c| c[row]).collect());
            let matrix: Vec<Vec<f64>> = transposed.collect();
            let last = (0..=rows).map(|row| f64::from(row == rows)).collect();
            self.levels = solve(matrix.clone(), last).iter().map(|level| level.max(0.0)).collect();
            let duals = solve(columns, costs);
            let prices = duals.iter().zip(&self.budgets).map(|(dual, (_, unit))| -dual / unit);
            self.prices = prices.map(|price| price.max(0.0) + 0.0).collect();

            let mut entering = (0.0, None);
            for (variable, (entries, cost)) in &variables {
                let terms = duals.iter().zip(entries).map(|(dual, entry)| dual * entry);
                let gain = terms.clone().sum::<f64>() - cost;
                let scale = cost.abs() + duals.iter().map(|dual| dual.abs()).sum::<f64>();
                if gain > (NOISE * scale).max(entering.0) && !self.basis.contains(variable) {
                    entering = (gain, Some((*variable, entries)));
                }
            }
            let Some((variable, entries)) = entering.1.filter(|_| pivots_left > 0) else { break };
            let direction = solve(matrix, entries.clone());
            // Of rows that nearly tie, the one with the largest pivot.
            let ratio = |row: &usize| (self.levels[*row] + f64::EPSILON) / direction[*row];
            let blocking = (0..=rows).filter(|&row| direction[row] > LEAST_PIVOT);
            let Some(leaving) = blocking.min_by(|a, b| ratio(a).total_cmp(&ratio(b))) else {
                break;
            };
            self.basis[leaving] = variable;
        }
        self.basis != first_basis
    }
}

/// Gaussian elimination with partial pivoting.
fn solve(mut matrix: Vec<Vec<f64>>, mut x: Vec<f64>) -> Vec<f64> {
    for column in 0..x.len() {
        let size = |row: &usize| matrix[*row][column].abs();
        let pivot = (column..x.len()).max_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or(column);
        matrix.swap(column, pivot);
        x.swap(column, pivot);
        let (above, below) = matrix.split_at_mut(column + 1);
        for (row, entries) in (column + 1..).zip(below) {
            let factor = entries[column] / above[column][column];
            entries.iter_mut().zip(&above[column]).for_each(|(entry, top)| *entry -= factor * top);
            x[row] -= factor * x[column];
        }
    }
    for row in (0..x.len()).rev() {
        let known: f64 = (row + 1..x.len()).map(|column| matrix[row][column] * x[column]).sum();
        x[row] = (x[row] - known) / matrix[row][row];
    }
    x
}
