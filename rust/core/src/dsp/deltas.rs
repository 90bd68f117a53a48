//! Slopes of features over time.

use ndarray::Array2;

use crate::error::within;
use crate::frames::{flat, zeros};
use crate::{Frames, Result, parallel};

const TASK_FRAMES: usize = 1024;

/// The least-squares slope over `width` frames on each side. The first and last frames repeat beyond the ends.
pub fn deltas(frames: Frames, width: usize) -> Result<Array2<f32>> {
    within("width", width, 1..=1000)?;
    let dims = frames.dims();
    let norm: f32 = (1..=width).map(|n| (2 * n * n) as f32).sum();
    let mut result = zeros(frames.len(), dims)?;
    let tasks = flat(&mut result).chunks_mut(TASK_FRAMES * dims).enumerate();
    parallel::for_each(tasks, 8 * TASK_FRAMES * dims * width, |(task, rows)| {
        let (first, last) = (task * TASK_FRAMES, frames.len() - 1);
        let count = rows.len() / dims;
        // With the ends repeated, each term is one run over the whole task.
        let padded =
            frames.select((first..first + count + 2 * width).map(|t| t.saturating_sub(width).min(last)));
        for n in 1..=width {
            let (after, before) = (&padded[(width + n) * dims..], &padded[(width - n) * dims..]);
            let weight = n as f32 / norm;
            rows.iter_mut()
                .zip(after.iter().zip(before))
                .for_each(|(slope, (a, b))| *slope += weight * (a - b));
        }
        Ok(())
    })?;
    Ok(result)
}
