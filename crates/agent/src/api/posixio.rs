//! I/O on descriptors.
//!
//! Headers turn `open` into `open64` or `__open_2`, and so on. Reports show what the user wrote.

use hetscope_trace::layout::Api;

use crate::call::{Call, Parameters, int, on, plain, with_path, word};

const CREATING: usize = (libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC) as usize;

traced! { Some(Api::PosixIo);
    open(path, flags, mode) OPEN => opens(path, flags);
    open64 as open(path, flags, mode) OPEN => opens(path, flags);
    __open_2 as open(path, flags) OPEN => opens(path, flags);
    __open64_2 as open(path, flags) OPEN => opens(path, flags);
    openat(folder, path, flags, mode) OPEN "fd,flags,folder" => opens_at(folder, path, flags);
    openat64 as openat(folder, path, flags, mode) OPEN "fd,flags,folder" => opens_at(folder, path, flags);
    __openat_2 as openat(folder, path, flags) OPEN "fd,flags,folder" => opens_at(folder, path, flags);
    __openat64_2 as openat(folder, path, flags) OPEN "fd,flags,folder" => opens_at(folder, path, flags);
    creat(path, mode) OPEN => opens(path, CREATING);
    creat64 as creat(path, mode) OPEN => opens(path, CREATING);
    close(fd) CLOSE => on(int(fd));
    dup(fd) DUPLICATE => on(int(fd));
    dup2(fd, new) DUPLICATE => on(int(fd));
    dup3(fd, new, flags) DUPLICATE => on(int(fd));

    read(fd, buffer, size) READ => moves(fd);
    __read_chk as read(fd, buffer, size, room) READ => moves(fd);
    readv(fd, parts, count) READ => moves(fd);
    pread(fd, buffer, size, offset) READ "fd,bytes,offset" => moves_at(fd, offset);
    pread64 as pread(fd, buffer, size, offset) READ "fd,bytes,offset" => moves_at(fd, offset);
    __pread_chk as pread(fd, buffer, size, offset, room) READ "fd,bytes,offset" => moves_at(fd, offset);
    __pread64_chk as pread(fd, buffer, size, offset, room) READ "fd,bytes,offset" => moves_at(fd, offset);
    preadv(fd, parts, count, offset) READ "fd,bytes,offset" => moves_at(fd, offset);
    preadv64 as preadv(fd, parts, count, offset) READ "fd,bytes,offset" => moves_at(fd, offset);
    preadv2(fd, parts, count, offset, flags) READ "fd,bytes,offset" => moves_at(fd, offset);
    preadv64v2 as preadv2(fd, parts, count, offset, flags) READ "fd,bytes,offset" => moves_at(fd, offset);

    write(fd, buffer, size) WRITE => moves(fd);
    writev(fd, parts, count) WRITE => moves(fd);
    pwrite(fd, buffer, size, offset) WRITE "fd,bytes,offset" => moves_at(fd, offset);
    pwrite64 as pwrite(fd, buffer, size, offset) WRITE "fd,bytes,offset" => moves_at(fd, offset);
    pwritev(fd, parts, count, offset) WRITE "fd,bytes,offset" => moves_at(fd, offset);
    pwritev64 as pwritev(fd, parts, count, offset) WRITE "fd,bytes,offset" => moves_at(fd, offset);
    pwritev2(fd, parts, count, offset, flags) WRITE "fd,bytes,offset" => moves_at(fd, offset);
    pwritev64v2 as pwritev2(fd, parts, count, offset, flags) WRITE "fd,bytes,offset" => moves_at(fd, offset);

    lseek(fd, offset, from) FILE => moves(fd);
    lseek64 as lseek(fd, offset, from) FILE => moves(fd);
    ftruncate(fd, size) FILE => on(int(fd));
    ftruncate64 as ftruncate(fd, size) FILE => on(int(fd));
    fsync(fd) FILE => on(int(fd));
    fdatasync(fd) FILE => on(int(fd));
}

#[inline(always)]
unsafe fn opens(call: Call<impl Parameters>, path: usize, flags: usize) -> usize {
    // SAFETY: `path` is the call's path.
    unsafe { with_path(call, path, |fd| [int(fd), int(flags)]) }
}

#[inline(always)]
unsafe fn opens_at(call: Call<impl Parameters>, folder: usize, path: usize, flags: usize) -> usize {
    // SAFETY: `path` is the call's path.
    unsafe { with_path(call, path, |fd| [int(fd), int(flags), int(folder)]) }
}

#[inline(always)]
unsafe fn moves(call: Call<impl Parameters>, fd: usize) -> usize {
    // SAFETY: reads nothing.
    unsafe { plain(call, [int(fd)], |bytes| [int(fd), word(bytes)]) }
}

#[inline(always)]
unsafe fn moves_at(call: Call<impl Parameters>, fd: usize, offset: usize) -> usize {
    // SAFETY: reads nothing.
    unsafe { plain(call, [int(fd)], |bytes| [int(fd), word(bytes), word(offset)]) }
}
