//! Memory whose size depends on the data. Running out is an error, never an abort.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use memmap2::MmapMut;

use crate::parallel::Context;
use crate::{Error, Result};

const HUGE_PAGE: usize = 2 << 20;

const CACHE_LINE: usize = 64;

/// A zeroed array of fixed length. It starts on a cache line, since a vector that straddles two
/// takes twice as long to load.
pub enum Buffer<T> {
    /// The values, after so many of padding.
    Heap(Vec<T>, usize),
    /// Large arrays ask for huge pages: faulting in 4 kB pages costs as much as sorting them.
    Mapped(MmapMut, usize),
}

impl<T: Pod> Buffer<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        let bytes = len.checked_mul(size_of::<T>()).ok_or(Error::OutOfMemory)?;
        if bytes < HUGE_PAGE {
            let mut values = zeroed_vec::<T>(len + CACHE_LINE / size_of::<T>())?;
            let padding = values.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
            values.truncate(padding + len);
            return Ok(Self::Heap(values, padding));
        }
        let map = MmapMut::map_anon(bytes.next_multiple_of(HUGE_PAGE));
        let map = map.map_err(|_| Error::OutOfMemory)?;
        // Only a hint: the memory works the same if it is refused.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self::Mapped(map, bytes))
    }

    pub fn concat(context: &Context, parts: &[impl AsRef<[T]>]) -> Result<Self>
    where
        T: Send + Sync,
    {
        let mut whole = Self::zeroed(parts.iter().map(|part| part.as_ref().len()).sum())?;
        let mut rest = &mut *whole;
        let copies = parts.iter().map(|part| {
            let place;
            (place, rest) = std::mem::take(&mut rest).split_at_mut(part.as_ref().len());
            (place, part.as_ref())
        });
        context.map(copies, |(place, part)| {
            place.copy_from_slice(part);
            Ok(())
        })?;
        Ok(whole)
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self::Heap(Vec::new(), 0)
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Self::Heap(values, padding) => &values[*padding..],
            Self::Mapped(map, bytes) => bytemuck::cast_slice(&map[..*bytes]),
        }
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Self::Heap(values, padding) => &mut values[*padding..],
            Self::Mapped(map, bytes) => bytemuck::cast_slice_mut(&mut map[..*bytes]),
        }
    }
}

pub fn zeroed_vec<T: Zeroable + Clone>(len: usize) -> Result<Vec<T>> {
    /// glibc serves such sizes from a per-thread cache, but not to `calloc`.
    const CACHED_BYTES: usize = 1024;
    if len <= CACHED_BYTES / size_of::<T>() {
        return try_collect(std::iter::repeat_n(T::zeroed(), len));
    }
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory)
}

/// `collect` for an iterator whose length has an upper bound.
pub fn try_collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let items = items.into_iter();
    let (least, most) = items.size_hint();
    let mut collected = Vec::new();
    collected.try_reserve_exact(most.unwrap_or(least))?;
    collected.extend(items);
    Ok(collected)
}
