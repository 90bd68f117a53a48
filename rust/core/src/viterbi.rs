//! The best sequence of states, when every change of state costs the same.

use crate::error::within;
use crate::{Frames, Result, parallel};

/// The state at each step that maximises the sum of `scores` (steps, states) less `switch_cost` for each change.
/// Ties go to staying, and then to the lowest state.
pub fn best_path(scores: Frames, switch_cost: f64) -> Result<Vec<i64>> {
    within("switch_cost", switch_cost, 0.0..=f64::INFINITY)?;
    let states = scores.dims();
    let mut totals = vec![0.0; states];
    // A path either stays, or comes from the previous step's leader.
    let mut switched = Vec::with_capacity(scores.values().len());
    let mut leaders = vec![0];
    for (step, row) in scores.rows().enumerate() {
        let entry = totals[leaders[step]] - switch_cost;
        switched.extend(totals.iter().map(|&total| entry > total));
        totals.iter_mut().zip(row).for_each(|(total, &score)| *total = entry.max(*total) + f64::from(score));
        leaders
            .push((0..states).fold(0, |best, state| if totals[state] > totals[best] { state } else { best }));
        if step % 1024 == 0 {
            parallel::poll()?;
        }
    }
    let mut state = leaders[scores.len()];
    let mut path = vec![0; scores.len()];
    for step in (0..scores.len()).rev() {
        path[step] = state as i64;
        if switched[step * states + state] {
            state = leaders[step];
        }
    }
    Ok(path)
}
