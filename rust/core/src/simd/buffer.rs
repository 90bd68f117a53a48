//! Memory on cache-line boundaries, and views of it as vectors.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use super::{Lanes, Pair};

pub(crate) const CACHE_LINE: usize = 64;

/// Hints that the line at `address` is wanted soon. It need not be readable.
#[inline(always)]
pub(crate) fn prefetch(address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it faults on no address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address)
    };
    let _ = address;
}

/// Zeroed values that start on a cache line, so that no vector load straddles two.
pub(crate) struct Buffer<T = f32> {
    storage: Vec<T>,
    start: usize,
}

impl<T: Pod> Buffer<T> {
    pub fn zeros(len: usize) -> Self {
        let mut storage = vec![T::zeroed(); len + CACHE_LINE / size_of::<T>()];
        let start = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        storage.truncate(start + len);
        Self { storage, start }
    }
}

impl<T: Pod> Default for Buffer<T> {
    fn default() -> Self {
        Self::zeros(0)
    }
}

impl<T: Pod> Buffer<T> {
    /// The first `len` values, whatever they are, of a buffer that is kept from call to call.
    pub fn reuse(&mut self, len: usize) -> &mut [T] {
        if self.len() < len {
            *self = Self::zeros(len);
        }
        &mut self[..len]
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.storage[self.start..]
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..]
    }
}

#[inline(always)]
pub(crate) fn vectors<S: Lanes>(values: &[f32]) -> &[S::f32s] {
    S::as_simd_f32s(values).0
}

#[inline(always)]
pub(crate) fn vectors_mut<S: Lanes>(values: &mut [f32]) -> &mut [S::f32s] {
    S::as_mut_simd_f32s(values).0
}

/// The rows of a panel.
#[inline(always)]
pub(crate) fn pairs<S: Lanes>(values: &[f32]) -> &[Pair<S>] {
    vectors::<S>(values).as_chunks().0
}

#[inline(always)]
pub(crate) fn pairs_mut<S: Lanes>(values: &mut [f32]) -> &mut [Pair<S>] {
    vectors_mut::<S>(values).as_chunks_mut().0
}
