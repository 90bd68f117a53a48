//! Sufficient statistics, and the models that follow from them.

use std::ops::Range;

use ndarray::{Array1, Array2, Array3, Axis, Zip};

use super::{Gmm, LEAST_VARIANCE};
use crate::error::{ensure, within};
use crate::frames::{flat, spans, zeros};
use crate::{Frames, Result, parallel};

/// A component with less than this share of a frame has no estimate of its own.
const LEAST_COUNT: f64 = 1e-6;
/// A posterior this many bits below a frame's largest is lost in its rounding.
const ROUNDING_BITS: f32 = 24.0;

/// Posterior-weighted sums over frames, about the origin.
pub struct Stats {
    /// The sum of posteriors, (C,).
    pub counts: Array1<f64>,
    /// The sum of posterior x, (C, D).
    pub first: Array2<f64>,
    /// The sum of posterior x^2, (C, D).
    pub second: Option<Array2<f64>>,
    pub log_likelihood: f64,
}

impl Gmm {
    /// The E-step.
    pub fn stats(&self, frames: Frames, second_order: bool) -> Result<Stats> {
        self.pruned_stats(frames, second_order, ROUNDING_BITS)
    }

    /// The E-step, which may drop posteriors that are `negligible` bits below their frame's largest.
    pub(super) fn pruned_stats(&self, frames: Frames, second_order: bool, negligible: f32) -> Result<Stats> {
        let (components, dims) = self.means.dim();
        frames.expect_dims(dims)?;
        let columns = 1 + dims + if second_order { dims } else { 0 };
        let (density, cost) = (self.density(), 2 * self.frame_cost());
        let rows = parallel::task_rows(cost);
        let (mut sums, mut log_likelihood) = (vec![0.0; components * columns], 0.0);
        parallel::reduce(
            frames.chunks(rows),
            rows * cost,
            |frames| density.moments(frames, columns, negligible),
            |moments| {
                sums.iter_mut().zip(moments.sums).for_each(|(sum, part)| *sum += f64::from(part));
                log_likelihood += moments.log_likelihood;
            },
        )?;
        let (mut counts, mut first, mut second) = (vec![], Vec::with_capacity(components * dims), vec![]);
        for row in sums.chunks_exact(columns) {
            let (count, (linear, squares)) = (row[0], row[1..].split_at(dims));
            let about = linear.iter().zip(density.centre.iter().copied().map(f64::from));
            counts.push(count);
            first.extend(about.clone().map(|(z, centre)| z + count * centre));
            second.extend(
                about.zip(squares).map(|((z, centre), square)| square + centre * (2.0 * z + count * centre)),
            );
        }
        let matrix =
            |values| Array2::from_shape_vec((components, dims), values).expect("a row per component");
        Ok(Stats {
            counts: counts.into(),
            first: matrix(first),
            second: second_order.then(|| matrix(second)),
            log_likelihood,
        })
    }

    /// The counts (S, C) and first-order sums (S, C, D) of each segment of `frames`.
    pub fn segment_stats(
        &self,
        frames: Frames,
        segments: &[Range<usize>],
    ) -> Result<(Array2<f32>, Array3<f32>)> {
        let (components, dims) = self.means.dim();
        frames.expect_dims(dims)?;
        for Range { start, end } in segments {
            ensure!(
                start <= end && *end <= frames.len(),
                "the segment {start}..{end} is not within {} frames",
                frames.len()
            );
        }
        let (mut counts, mut first) =
            (zeros(segments.len(), components)?, zeros(segments.len(), components * dims)?);
        let (density, cost) = (self.density(), 2 * self.frame_cost());
        let rows = parallel::task_rows(cost);
        let pieces = segments
            .iter()
            .enumerate()
            .flat_map(|(s, range)| spans(range.clone(), rows).map(move |span| (s, span)));
        let tasks: Vec<_> = pieces.collect();
        let longest = tasks.iter().map(|(_, span)| span.len()).max().unwrap_or(0);
        parallel::reduce(
            tasks.into_iter(),
            longest * cost,
            |(s, span)| Ok((s, density.moments(frames.slice(span), 1 + dims, ROUNDING_BITS)?.sums)),
            |(s, sums)| {
                let first = flat(&mut first)[s * components * dims..].chunks_exact_mut(dims);
                for ((row, first), count) in sums.chunks_exact(1 + dims).zip(first).zip(counts.row_mut(s)) {
                    *count += row[0];
                    for ((first, z), centre) in first.iter_mut().zip(&row[1..]).zip(&density.centre) {
                        *first += z + row[0] * centre;
                    }
                }
            },
        )?;
        Ok((counts, first.into_shape_with_order((segments.len(), components, dims)).expect("the same size")))
    }

    fn check(&self, stats: &Stats) -> Result<()> {
        let matrices = || std::iter::once(&stats.first).chain(&stats.second);
        ensure!(
            stats.counts.len() == self.weights.len() && matrices().all(|sums| sums.dim() == self.means.dim()),
            "the statistics are not those of a mixture of shape {:?}",
            self.means.dim()
        );
        ensure!(
            stats.counts.iter().all(|count| (0.0..=f64::MAX).contains(count))
                && matrices().all(|sums| sums.fold(true, |fine, sum| fine & sum.is_finite())),
            "statistics must be finite, with no negative count"
        );
        Ok(())
    }

    /// The M-step. No variance falls below `variance_floor` times that of all the frames in its dimension.
    pub fn updated(&self, stats: &Stats, variance_floor: f64) -> Result<Self> {
        self.check(stats)?;
        within("variance_floor", variance_floor, 1e-12..=1.0)?;
        let total = stats.counts.sum();
        ensure!(total > 0.0, "the statistics hold no frames");
        ensure!(stats.second.is_some(), "updating a mixture needs statistics gathered with second_order");
        let second = stats.second.as_ref().expect("just checked");
        let floors = Zip::from(&stats.first.sum_axis(Axis(0))).and(&second.sum_axis(Axis(0))).map_collect(
            |sum, squares| {
                let square = (sum / total).powi(2);
                let variance = squares / total - square;
                // A constant dimension has no scale of its own: what is left of its variance is rounding.
                let scale = if variance > 1e-14 * square { variance } else { 1.0 };
                ((variance_floor * scale) as f32).max(LEAST_VARIANCE)
            },
        );
        let (mut means, mut variances) = (self.means.clone(), self.variances.clone());
        for (c, &count) in stats.counts.iter().enumerate().filter(|(_, count)| **count >= LEAST_COUNT) {
            let sums = Zip::from(stats.first.row(c)).and(second.row(c)).and(&floors);
            sums.and(means.row_mut(c)).and(variances.row_mut(c)).for_each(
                |sum, squares, &floor, mean, variance| {
                    *mean = (sum / count) as f32;
                    *variance = ((squares / count - (sum / count).powi(2)) as f32).max(floor);
                },
            );
        }
        Self::new(self.isa, stats.counts.mapv(|count| (count / total) as f32), means, variances)
    }

    /// Maximum a posteriori means: each counts as `relevance` frames against the new ones.
    pub fn adapted(&self, stats: &Stats, relevance: f64) -> Result<Self> {
        self.check(stats)?;
        within("relevance", relevance, 0.0..=1e12)?;
        let mut means = self.means.clone();
        for (c, &count) in
            stats.counts.iter().enumerate().filter(|(_, count)| **count + relevance >= LEAST_COUNT)
        {
            let share = (count + relevance).recip();
            means.row_mut(c).zip_mut_with(&stats.first.row(c), |mean, sum| {
                *mean = ((sum + relevance * f64::from(*mean)) * share) as f32;
            });
        }
        Self::new(self.isa, self.weights.clone(), means, self.variances.clone())
    }
}
