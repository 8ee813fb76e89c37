//! Shapes for the calls that start, complete and free requests.

use std::mem::{ManuallyDrop, MaybeUninit};

use hetscope_trace::event::Note;

use super::library::{StatusRoom, library};
use super::messages::keep_status;
use crate::call::{Call, Parameters, int, peek};

/// A call on more requests than this takes its working memory from the heap.
const ON_STACK: usize = 64;

/// Which of its requests a call has completed. The addresses are those of its results.
#[derive(Clone, Copy)]
pub enum Which {
    One,
    All,
    /// The index.
    Any(usize),
    /// The number, and the indices.
    Some(usize, usize),
}

/// How many requests a call was given. MPI reports a null array as an error, so we do not read it.
#[inline(always)]
fn given(count: usize, array: usize) -> usize {
    if array == 0 { 0 } else { (count as i32).max(0) as usize }
}

/// For the wait and test calls. `flag` points to an `int` that is 0 if a test found nothing.
#[inline(always)]
pub unsafe fn completes(
    mut call: Call<impl Parameters>,
    count: usize,
    array: usize,
    flag: Option<usize>,
    which: Which,
) -> usize {
    let (library, count) = (library(), given(count, array));
    let abi = &library.abi;

    // MPI overwrites the handles that it completes, so they are copied first. The vector must have
    // no destructor here: an error handler may throw through this frame, and then it leaks.
    let words = count + count.max(1) * size_of::<StatusRoom>() / 8;
    let mut stack = [MaybeUninit::<u64>::uninit(); ON_STACK * 4];
    let mut heap = ManuallyDrop::new(Vec::<u64>::new());
    let room = match stack.get_mut(..words) {
        Some(room) => room,
        None if heap.try_reserve_exact(words).is_ok() => heap.spare_capacity_mut(),
        // SAFETY: it is the program's own call.
        None => return unsafe { call.pass() },
    };
    let (handles, statuses) = room.split_at_mut(count);

    // SAFETY: the array has `count` handles, and each result is read only once the call has set it.
    unsafe {
        for (index, handle) in handles.iter_mut().enumerate() {
            handle.write(abi.handle_at(array, index) as u64);
        }
        let handles = handles.assume_init_ref();
        // MPI leaves most of a send's status as it was.
        let status_words = if matches!(which, Which::Any(_)) { 3 } else { words - count };
        statuses[..status_words].fill(MaybeUninit::new(0));
        let statuses = keep_status(&mut call, statuses.as_mut_ptr().cast());

        let is_active = |&handle: &u64| handle != library.no_request as u64;
        let first = handles.iter().copied().find(is_active).unwrap_or(0);
        let needs_one = matches!(which, Which::Any(_) | Which::Some(..));
        let returned = call.make([first, count as u64, 0, needs_one.into()]);
        let error = abi.receive_error(returned.result);
        let arguments = [first, count as u64, error];
        let is_partial =
            abi.is_error_in_status(error) && matches!(which, Which::All | Which::Some(..));

        let result = if error == 0 && flag.is_some_and(|flag| peek::<i32>(flag) == 0) {
            returned.record_failed_poll(&arguments)
        } else {
            let done = match which {
                _ if error != 0 && !is_partial => 0,
                Which::One | Which::All => count,
                Which::Any(_) => 1,
                Which::Some(done, _) => given(peek::<i32>(done) as usize, array).min(count),
            };
            let notes = (0..done).filter_map(|nth| {
                let index = match which {
                    Which::One | Which::All => nth,
                    Which::Any(indices) | Which::Some(_, indices) => {
                        peek::<i32>(indices + 4 * nth) as usize
                    }
                };
                let request = handles.get(index).copied().filter(is_active)?;
                let got = Some(abi.status_at(statuses, nth))
                    .filter(|got| !is_partial || abi.receive_error(got.error as usize) == 0)?;
                Some(match got.is_cancelled {
                    true => Note::Cancelled { request },
                    false => {
                        Note::Completed { request, peer: got.peer, tag: got.tag, bytes: got.bytes }
                    }
                })
            });
            returned.record_with(&arguments, notes)
        };
        ManuallyDrop::drop(&mut heap);
        result
    }
}

#[inline(always)]
pub unsafe fn starts(call: Call<impl Parameters>, count: usize, array: usize) -> usize {
    let count = given(count, array);
    // SAFETY: the array has `count` handles.
    unsafe {
        let request = |index| library().abi.handle_at(array, index) as u64;
        let first = (0..count).next().map_or(0, request);
        let returned = call.make([first, count as u64]);
        let error = int(returned.result);
        let started =
            (0..count).filter(|_| error == 0).map(|n| Note::Started { request: request(n) });
        returned.record_with(&[first, count as u64, error], started)
    }
}

#[inline(always)]
pub unsafe fn frees_request(call: Call<impl Parameters>, address: usize) -> usize {
    // SAFETY: it points to a handle.
    unsafe {
        let request = if address == 0 { 0 } else { library().abi.handle_at(address, 0) as u64 };
        crate::call::on(call, request)
    }
}

#[inline(always)]
pub unsafe fn readies(call: Call<impl Parameters>, request: usize, partitions: usize) -> usize {
    let request = library().abi.handle(request) as u64;
    // SAFETY: reads nothing.
    unsafe { crate::call::plain(call, [request], |error| [request, int(partitions), int(error)]) }
}
