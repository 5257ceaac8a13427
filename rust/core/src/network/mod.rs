//! Small multilayer networks in float32, action values stored in one, and PPO's update.
//!
//! Their bits repeat on one machine, but may differ between instruction sets.

mod activation;
mod active;
mod adam;
mod buffer;
mod exponential;
mod init;
mod matrix;
mod narrowing;
mod one_hot;
pub mod ppo;
mod q_network;
mod values;

pub use activation::Activation;
pub use adam::{Adam, Group};
pub use init::uniform_weights;
pub use narrowing::{flushed, narrow};
pub use q_network::{QNetwork, rounded};
pub use values::{Inputs, NetworkValues, Seen, outputs_of};

use aligned_vec::AVec;
use serde::{Deserialize, Serialize};

use crate::random::Rng;
use crate::{Result, dispatch, simd};
use active::{ActiveUnits, WORTHWHILE};
use buffer::Buffer;
use matrix::{Matrix, Scratch, Store, add_rows, multiply};
use narrowing::gather;

/// A gradient is summed over so many samples at a time, which then stay in the nearest cache.
const SAMPLES_AT_ONCE: usize = 64;

/// Called every few milliseconds of a long job, which its error stops.
pub type Poll<'a> = &'a (dyn Fn() -> Result<()> + Sync);

/// Linear layers with an activation after each but the last.
#[derive(Clone, Serialize, Deserialize)]
pub struct Network {
    /// The inputs, each hidden layer, and the outputs.
    sizes: Vec<usize>,
    /// Layer by layer: a row for each input and then one of biases, with a column for each unit.
    pub weights: AVec<f32>,
    #[serde(default, skip_serializing_if = "Activation::is_relu")]
    activation: Activation,
}

/// What a batch leaves in each layer, with a row for each sample. Reusing one saves allocating.
#[derive(Clone, Default)]
pub struct Pass {
    samples: usize,
    layers: Vec<Layer>,
    /// Each sample's input that is on, if all are one-hot.
    hot: Vec<usize>,
    scratch: Scratch,
    /// Weights, or their gradient, for active units alone.
    compressed: Buffer,
}

#[derive(Clone, Default)]
struct Layer {
    width: usize,
    values: Buffer,
    /// The gradient of the loss with respect to the layer, before its activation.
    gradients: Buffer,
    /// How many columns of `gradients` are in use. If not all, they are those of `active`.
    columns: usize,
    active: ActiveUnits,
}

pub fn weight_count(sizes: &[usize]) -> usize {
    sizes.windows(2).map(|pair| (pair[0] + 1) * pair[1]).sum()
}

/// The Euclidean length, summed in float64 so that it cannot overflow.
fn norm(values: &[f32]) -> f64 {
    let ((blocks, rest), mut sums) = (values.as_chunks::<16>(), [0.0; 16]);
    dispatch!(simd::level(), _simd => for block in blocks {
        sums.iter_mut().zip(block).for_each(|(sum, &x)| *sum += f64::from(x) * f64::from(x));
    });
    rest.iter().map(|&x| f64::from(x).powi(2)).chain(sums).sum::<f64>().sqrt()
}

impl Network {
    /// `weights` has `weight_count(sizes)` numbers.
    pub fn new(sizes: &[usize], weights: &[f32], activation: Activation) -> Self {
        assert_eq!(weights.len(), weight_count(sizes));
        Self { sizes: sizes.to_vec(), weights: AVec::from_slice(0, weights), activation }
    }

    /// A network of rectifiers with `uniform_weights`.
    pub fn random(sizes: &[usize], rng: &mut Rng) -> Self {
        let weights = Vec::from_iter(uniform_weights(sizes, rng).iter().map(|&w| w as f32));
        Self::new(sizes, &weights, Activation::Relu)
    }

    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    /// Where the last layer's weights, and then its biases, start.
    pub fn last_layer(&self) -> usize {
        weight_count(&self.sizes[..self.sizes.len() - 1])
    }

    /// The outputs for each row of `inputs`. A row's bits do not depend on the other rows.
    pub fn forward<'a, T: Copy + Into<f64>>(&self, inputs: &[T], pass: &'a mut Pass) -> &'a [f32] {
        narrow(inputs, pass.inputs_for(self, inputs.len() / self.sizes[0]));
        self.propagate(pass)
    }

    /// The outputs for some rows of a table, in which row `i` starts at `starts[i]`.
    pub fn forward_rows<'a, T: Copy + Into<f64>>(
        &self,
        table: &[T],
        starts: &[usize],
        pass: &'a mut Pass,
    ) -> &'a [f32] {
        let (width, inputs) = (self.sizes[0], pass.inputs_for(self, starts.len()));
        dispatch!(simd::level(), _simd => gather(table, starts, inputs, width));
        self.propagate(pass)
    }

    /// The outputs for one-hot rows, given the input that is on in each. The rows are never made.
    pub fn forward_one_hot<'a>(
        &self,
        hot: impl Iterator<Item = usize>,
        pass: &'a mut Pass,
    ) -> &'a [f32] {
        pass.hot.clear();
        pass.hot.extend(hot);
        pass.inputs_for(self, pass.hot.len());
        self.through_layers(pass)
    }

    /// The outputs for inputs written to `Pass::inputs_for`.
    fn propagate<'a>(&self, pass: &'a mut Pass) -> &'a [f32] {
        one_hot::find(&pass.layers[0].values, self.sizes[0], &mut pass.hot);
        self.through_layers(pass)
    }

    fn through_layers<'a>(&self, pass: &'a mut Pass) -> &'a [f32] {
        let (samples, mut weights) = (pass.samples, &self.weights[..]);
        if samples == 0 {
            return &[];
        }
        for depth in 1..self.sizes.len() {
            let [below, layer] = pair(&mut pass.layers, depth);
            let (own, biases);
            (own, weights) = weights.split_at(below.width * layer.width);
            (biases, weights) = weights.split_at(layer.width);
            let activation = (!weights.is_empty()).then_some(self.activation);
            let rectified = activation == Some(Activation::Relu);
            if depth == 1 && !pass.hot.is_empty() {
                one_hot::forward(&mut layer.values, &pass.hot, own, biases, rectified);
            } else {
                let inputs = Matrix::new(&below.values, samples, below.width);
                let own = Matrix::new(own, below.width, layer.width);
                let store = Store::Replace { biases, rectified };
                multiply(&mut layer.values, store, inputs, own, &mut pass.scratch);
            }
            if activation == Some(Activation::Tanh) {
                activation::tanh(&mut layer.values);
            }
        }
        pass.outputs()
    }

    /// Carries the gradients written to `Pass::output_gradients` back through the last forward pass.
    pub fn backward(&self, pass: &mut Pass) {
        let mut end = self.weights.len();
        for depth in (2..self.sizes.len()).rev() {
            end -= (self.sizes[depth - 1] + 1) * self.sizes[depth];
            let is_product = depth > 2 || pass.hot.is_empty();
            let pays = is_product && self.sizes[depth - 2].min(pass.samples) >= WORTHWHILE;
            let Layer { width, values, gradients, columns, active } =
                pass.carry_back(depth, &self.weights[end..], Some(self.activation));
            if pays
                && self.activation.is_relu()
                && let Some(count) = active.find(values, *width)
            {
                active.compress(gradients);
                *columns = count;
            }
        }
    }

    /// The gradient with respect to the inputs, after `backward` and before the weights change.
    pub fn input_gradients<'a>(&self, pass: &'a mut Pass) -> &'a [f32] {
        &pass.carry_back(1, &self.weights, None).gradients
    }

    /// One step of plain gradient descent, after `backward`.
    pub fn descend(&mut self, pass: &mut Pass, learning_rate: f64) {
        pass.add_gradient(&mut self.weights, -learning_rate as f32);
    }
}

impl Pass {
    /// Makes room for a batch, and returns where to write its inputs.
    fn inputs_for(&mut self, network: &Network, samples: usize) -> &mut [f32] {
        self.samples = samples;
        self.layers.resize_with(network.sizes.len(), Layer::default);
        for (layer, &width) in self.layers.iter_mut().zip(&network.sizes) {
            (layer.width, layer.columns) = (width, width);
            layer.values.with_length(samples * width);
        }
        &mut self.layers[0].values
    }

    pub fn outputs(&self) -> &[f32] {
        &self.layers[self.layers.len() - 1].values
    }

    /// The outputs, and where to write the gradient of a loss with respect to each of them.
    pub fn output_gradients(&mut self) -> (&[f32], &mut [f32]) {
        let Layer { values, gradients, .. } = self.layers.last_mut().expect("a pass was made");
        (values, gradients.with_length(values.len()))
    }

    /// Adds `scale` times the gradient, summed over the samples, to an array shaped like the weights.
    pub fn add_gradient(&mut self, mut sums: &mut [f32], scale: f32) {
        let Self { samples, layers, hot, scratch, compressed } = self;
        for (depth, (below, layer)) in layers.iter().zip(&layers[1..]).enumerate() {
            let own;
            (own, sums) = sums.split_at_mut((below.width + 1) * layer.width);
            let (length, is_whole) =
                ((below.width + 1) * layer.columns, layer.columns == layer.width);
            if !is_whole {
                compressed.with_length(length + ActiveUnits::SLACK).fill(0.0);
            }
            let out = if is_whole { &mut *own } else { &mut compressed[..length] };
            let (matrix, biases) = out.split_at_mut(length - layer.columns);
            let is_one_hot = depth == 0 && !hot.is_empty();
            if is_one_hot {
                one_hot::add_gradient(matrix, hot, &layer.gradients, scale);
            }
            for first in (0..*samples).step_by(SAMPLES_AT_ONCE) {
                let count = SAMPLES_AT_ONCE.min(*samples - first);
                let inputs = &below.values[first * below.width..][..count * below.width];
                let inputs = Matrix::new(inputs, count, below.width).transposed();
                let (gradients, store) = (layer.gradient_rows(first, count), Store::Add { scale });
                if !is_one_hot {
                    multiply(matrix, store, inputs, gradients, scratch);
                }
                add_rows(biases, scale, gradients, scratch);
            }
            if !is_whole {
                layer.active.add_expanded(own, compressed, layer.columns);
            }
        }
    }

    /// Fills the gradients of the layer below `depth`, whose weights begin `weights`.
    fn carry_back(
        &mut self,
        depth: usize,
        weights: &[f32],
        activation: Option<Activation>,
    ) -> &mut Layer {
        let [below, layer] = pair(&mut self.layers, depth);
        below.gradients.with_length(below.values.len());
        below.columns = below.width;
        let mut own = &weights[..below.width * layer.width];
        if layer.columns < layer.width {
            self.compressed.with_length(own.len()).copy_from_slice(own);
            layer.active.compress(&mut self.compressed);
            own = &self.compressed;
        }
        let own = Matrix::new(own, below.width, layer.width).some_columns(0, layer.columns);
        let above = layer.gradient_rows(0, self.samples);
        let values = &below.values[..];
        let store =
            activation.map_or(Store::PLAIN, |activation| Store::CarryBack { activation, values });
        multiply(&mut below.gradients, store, above, own.transposed(), &mut self.scratch);
        below
    }
}

impl Layer {
    fn gradient_rows(&self, first: usize, count: usize) -> Matrix<'_> {
        let rows = &self.gradients[first * self.width..][..count * self.width];
        Matrix::new(rows, count, self.width).some_columns(0, self.columns)
    }
}

/// The layer below `depth`, and the one at it.
fn pair(layers: &mut [Layer], depth: usize) -> &mut [Layer; 2] {
    layers[depth - 1..].first_chunk_mut().expect("a network has two layers or more")
}
