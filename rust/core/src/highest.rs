//! The highest few of many scores, which may arrive in any order.

use std::cmp::Ordering;

/// Scores are passed over so many at a time, by a loop that vectorises.
const STEP: usize = 16;
const COLUMNS: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    /// The score plus its offset.
    key: f32,
    pub score: f32,
    pub place: usize,
}

/// Highest first, and of equal keys the earlier, so that the order of arrival plays no part.
fn order(a: &Entry, b: &Entry) -> Ordering {
    b.key.total_cmp(&a.key).then(a.place.cmp(&b.place))
}

/// Holds up to twice `count` entries between two selections, which is quicker than a heap.
pub(crate) struct Highest {
    count: usize,
    /// No lower key can be among the highest.
    floor: f32,
    entries: Vec<Entry>,
}

impl Highest {
    /// `count` is at least 1.
    pub fn new(count: usize) -> Self {
        Self { count, floor: f32::NEG_INFINITY, entries: Vec::new() }
    }

    /// Takes `scores` with their `offsets`, for the places from `first` on.
    #[inline(always)]
    pub fn offer(&mut self, first: usize, scores: &[f32], offsets: &[f32]) {
        if self.entries.is_empty() && self.count <= COLUMNS {
            self.floor = self.first_floor(scores, offsets);
        }
        let (steps, rest) = scores.as_chunks::<STEP>();
        for (step, (scores, offsets)) in steps.iter().zip(offsets.as_chunks::<STEP>().0).enumerate() {
            let floor = self.floor;
            let mut reaching =
                (0..STEP).fold(0u32, |bits, i| bits | u32::from(scores[i] + offsets[i] >= floor) << i);
            while reaching != 0 {
                let i = reaching.trailing_zeros() as usize;
                self.take(first + step * STEP + i, scores[i], offsets[i]);
                reaching &= reaching - 1;
            }
        }
        for i in scores.len() - rest.len()..scores.len() {
            if scores[i] + offsets[i] >= self.floor {
                self.take(first + i, scores[i], offsets[i]);
            }
        }
    }

    /// The `count`th highest of the columns' tops, with the keys in [`COLUMNS`]. Few more than `count` reach it.
    #[inline(always)]
    fn first_floor(&self, scores: &[f32], offsets: &[f32]) -> f32 {
        let mut tops = [f32::NEG_INFINITY; COLUMNS];
        for (scores, offsets) in scores.as_chunks::<COLUMNS>().0.iter().zip(offsets.as_chunks::<COLUMNS>().0)
        {
            for i in 0..COLUMNS {
                tops[i] = tops[i].max(scores[i] + offsets[i]);
            }
        }
        *tops.select_nth_unstable_by(self.count - 1, |a, b| b.total_cmp(a)).1
    }

    #[inline(always)]
    fn take(&mut self, place: usize, score: f32, offset: f32) {
        self.entries.push(Entry { key: score + offset, score, place });
        if self.entries.len() == 2 * self.count {
            self.select();
        }
    }

    fn select(&mut self) {
        self.floor = self.entries.select_nth_unstable_by(self.count - 1, order).1.key;
        self.entries.truncate(self.count);
    }

    /// Highest first. At least `count` must have been offered.
    pub fn sorted(mut self) -> Vec<Entry> {
        self.select();
        self.entries.sort_unstable_by(order);
        self.entries
    }
}
