//! MPI-IO. An open file is recorded as a communicator of its own.

use std::ffi::{CStr, c_char};

use hetscope_trace::event::Note;
use hetscope_trace::layout::Api;

use super::collectives::{Form, Size, closes, join, together};
use super::library::{elements, library};
use super::messages::new_request;
use super::{comms, timed};
use crate::call::{Call, Parameters, int, on, plain};

counted! {
    MPI_File_read(file, buffer, count, kind, status) PLAIN "comm,bytes,request,error" => moves(file, count, kind, None);
    MPI_File_read_at(file, offset, buffer, count, kind, status) PLAIN "comm,bytes,request,error" => moves(file, count, kind, None);
    MPI_File_read_shared(file, buffer, count, kind, status) PLAIN "comm,bytes,request,error" => moves(file, count, kind, None);
    MPI_File_iread(file, buffer, count, kind, out) PLAIN "comm,bytes,request,error" => moves(file, count, kind, Some(out));
    MPI_File_iread_at(file, offset, buffer, count, kind, out) PLAIN "comm,bytes,request,error" => moves(file, count, kind, Some(out));
    MPI_File_iread_shared(file, buffer, count, kind, out) PLAIN "comm,bytes,request,error" => moves(file, count, kind, Some(out));
    MPI_File_read_all(file, buffer, count, kind, status) ALL_TO_ALL => together(file, Size::Of(count, kind), None);
    MPI_File_read_at_all(file, offset, buffer, count, kind, status) ALL_TO_ALL => together(file, Size::Of(count, kind), None);
    MPI_File_read_ordered(file, buffer, count, kind, status) ALL_TO_ALL => together(file, Size::Of(count, kind), None);
    MPI_File_iread_all(file, buffer, count, kind, out) ALL_TO_ALL => together(file, Size::Of(count, kind), Some(out));
    MPI_File_iread_at_all(file, offset, buffer, count, kind, out) ALL_TO_ALL => together(file, Size::Of(count, kind), Some(out));
    MPI_File_read_all_begin(file, buffer, count, kind) ALL_TO_ALL => together(file, Size::Of(count, kind), None);
    MPI_File_read_at_all_begin(file, offset, buffer, count, kind) ALL_TO_ALL => together(file, Size::Of(count, kind), None);
    MPI_File_read_ordered_begin(file, buffer, count, kind) ALL_TO_ALL => together(file, Size::Of(count, kind), None);

    MPI_File_write(file, buffer, count, kind, status) PLAIN "comm,bytes,request,error" => moves(file, count, kind, None);
    MPI_File_write_at(file, offset, buffer, count, kind, status) PLAIN "comm,bytes,request,error" => moves(file, count, kind, None);
    MPI_File_write_shared(file, buffer, count, kind, status) PLAIN "comm,bytes,request,error" => moves(file, count, kind, None);
    MPI_File_iwrite(file, buffer, count, kind, out) PLAIN "comm,bytes,request,error" => moves(file, count, kind, Some(out));
    MPI_File_iwrite_at(file, offset, buffer, count, kind, out) PLAIN "comm,bytes,request,error" => moves(file, count, kind, Some(out));
    MPI_File_iwrite_shared(file, buffer, count, kind, out) PLAIN "comm,bytes,request,error" => moves(file, count, kind, Some(out));
    MPI_File_write_all(file, buffer, count, kind, status) ALL_TO_ALL => together(file, Size::Of(count, kind), None);
    MPI_File_write_at_all(file, offset, buffer, count, kind, status) ALL_TO_ALL => together(file, Size::Of(count, kind), None);
    MPI_File_write_ordered(file, buffer, count, kind, status) ALL_TO_ALL => together(file, Size::Of(count, kind), None);
    MPI_File_iwrite_all(file, buffer, count, kind, out) ALL_TO_ALL => together(file, Size::Of(count, kind), Some(out));
    MPI_File_iwrite_at_all(file, offset, buffer, count, kind, out) ALL_TO_ALL => together(file, Size::Of(count, kind), Some(out));
    MPI_File_write_all_begin(file, buffer, count, kind) ALL_TO_ALL => together(file, Size::Of(count, kind), None);
    MPI_File_write_at_all_begin(file, offset, buffer, count, kind) ALL_TO_ALL => together(file, Size::Of(count, kind), None);
    MPI_File_write_ordered_begin(file, buffer, count, kind) ALL_TO_ALL => together(file, Size::Of(count, kind), None);
}

traced! { Some(Api::Mpi);
    MPI_File_open(comm, path, mode, info, new) ALL_TO_ALL => opens(comm, path, new);
    MPI_File_close(file) ALL_TO_ALL => closes(file);
    MPI_File_delete(path, info) PLAIN "error" => timed();
    MPI_File_sync(file) ALL_TO_ALL => together(file, Size::None, None);
    MPI_File_set_size(file, size) ALL_TO_ALL => together(file, Size::None, None);
    MPI_File_preallocate(file, size) ALL_TO_ALL => together(file, Size::None, None);
    MPI_File_set_view(file, offset, unit, kind, representation, info) ALL_TO_ALL => together(file, Size::None, None);
    MPI_File_set_info(file, info) ALL_TO_ALL => together(file, Size::None, None);
    MPI_File_set_atomicity(file, flag) ALL_TO_ALL => together(file, Size::None, None);
    MPI_File_seek_shared(file, offset, from) ALL_TO_ALL => together(file, Size::None, None);
    MPI_File_seek(file, offset, from) PLAIN "comm,error" => on(comms::id(file));
    MPI_File_get_size(file, size) PLAIN "comm,error" => on(comms::id(file));
    MPI_File_read_all_end(file, buffer, status) PLAIN "comm,error" => on(comms::id(file));
    MPI_File_read_at_all_end(file, buffer, status) PLAIN "comm,error" => on(comms::id(file));
    MPI_File_read_ordered_end(file, buffer, status) PLAIN "comm,error" => on(comms::id(file));
    MPI_File_write_all_end(file, buffer, status) PLAIN "comm,error" => on(comms::id(file));
    MPI_File_write_at_all_end(file, buffer, status) PLAIN "comm,error" => on(comms::id(file));
    MPI_File_write_ordered_end(file, buffer, status) PLAIN "comm,error" => on(comms::id(file));
}

#[inline(always)]
unsafe fn opens(call: Call<impl Parameters>, comm: usize, path: usize, new: usize) -> usize {
    // SAFETY: a call that succeeds has read the path.
    unsafe {
        let joined = join(call, comm, 0);
        let path = joined
            .has_succeeded()
            .then(|| Note::Text(CStr::from_ptr(path as *const c_char).to_bytes()));
        joined.derive(comm, new, true, Form::Blocking, path)
    }
}

#[inline(always)]
unsafe fn moves(
    call: Call<impl Parameters>,
    file: usize,
    count: usize,
    datatype: usize,
    request: Option<usize>,
) -> usize {
    let (id, count) = (comms::id(file), elements(count, call.entry.is_large));
    // SAFETY: the parameters are read only once the call has accepted them.
    unsafe {
        plain(call, [id], |error| match int(error) {
            0 => [id, library().bytes(count, datatype), new_request(request), 0],
            error => [id, 0, 0, error],
        })
    }
}
