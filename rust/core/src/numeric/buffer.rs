//! Allocations whose size depends on the data.
//!
//! Rust's usual collections abort the process when memory runs out, which would take the Python
//! interpreter down too. Everything here returns [`Error::OutOfMemory`] instead.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use memmap2::MmapMut;

use crate::parallel::Context;
use crate::{Error, Result};

/// The size of a transparent huge page on x86-64 Linux, in bytes.
const HUGE_PAGE: usize = 2 << 20;

/// The size of a cache line on x86-64, in bytes.
const CACHE_LINE: usize = 64;

/// A zeroed array of fixed length. It starts on a cache line, because a SIMD load that
/// straddles two lines is slower.
pub enum Buffer<T> {
    /// The array is `values[padding..]`.
    Heap { values: Vec<T>, padding: usize },
    /// The array is the first `bytes` of the map. Large arrays are mapped so that they can ask for
    /// huge pages, because the page faults of 4 kB pages can cost as much as sorting the contents.
    Mapped { map: MmapMut, bytes: usize },
}

impl<T: Pod> Buffer<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        let bytes = len.checked_mul(size_of::<T>()).ok_or(Error::OutOfMemory)?;
        if bytes < HUGE_PAGE {
            let mut values = zeroed_vec::<T>(len + CACHE_LINE / size_of::<T>())?;
            let bytes_to_next_line = values.as_ptr().addr().wrapping_neg() % CACHE_LINE;
            let padding = bytes_to_next_line / size_of::<T>();
            values.truncate(padding + len);
            return Ok(Self::Heap { values, padding });
        }
        let map = MmapMut::map_anon(bytes.next_multiple_of(HUGE_PAGE));
        let map = map.map_err(|_| Error::OutOfMemory)?;
        // This is only a hint. The memory works the same if it is refused.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self::Mapped { map, bytes })
    }

    /// Copies the parts end to end, in parallel.
    pub fn concat(context: &Context, parts: &[impl AsRef<[T]>]) -> Result<Self>
    where
        T: Send + Sync,
    {
        let mut whole = Self::zeroed(parts.iter().map(|part| part.as_ref().len()).sum())?;
        let mut rest = &mut *whole;
        let copies = parts.iter().map(|part| {
            let source = part.as_ref();
            let (destination, later) = std::mem::take(&mut rest).split_at_mut(source.len());
            rest = later;
            (source, destination)
        });
        context.map(copies, |(source, destination)| {
            destination.copy_from_slice(source);
            Ok(())
        })?;
        Ok(whole)
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self::Heap {
            values: Vec::new(),
            padding: 0,
        }
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::Heap { values, padding } => &values[*padding..],
            Self::Mapped { map, bytes } => bytemuck::cast_slice(&map[..*bytes]),
        }
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Heap { values, padding } => &mut values[*padding..],
            Self::Mapped { map, bytes } => bytemuck::cast_slice_mut(&mut map[..*bytes]),
        }
    }
}

/// `vec![0; len]` that fails instead of aborting.
pub fn zeroed_vec<T: Zeroable + Clone>(len: usize) -> Result<Vec<T>> {
    /// Up to about this size, glibc's `malloc` has a per-thread cache that its `calloc` does not use.
    /// So it is faster to allocate such a vector first and write the zeros afterwards.
    const CACHED_BYTES: usize = 1024;
    if len <= CACHED_BYTES / size_of::<T>() {
        return try_collect(std::iter::repeat_n(T::zeroed(), len));
    }
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory)
}

/// `collect` that fails instead of aborting. It reserves the iterator's upper bound on its length,
/// so the iterator should have one.
pub fn try_collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let items = items.into_iter();
    let (least, most) = items.size_hint();
    let mut collected = Vec::new();
    collected.try_reserve_exact(most.unwrap_or(least))?;
    collected.extend(items);
    Ok(collected)
}
