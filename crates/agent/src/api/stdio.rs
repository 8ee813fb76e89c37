//! I/O on streams. They are recorded by descriptor, so that files add up across both modules.

use hetscope_trace::layout::Api;

use crate::arch::SavedArguments;
use crate::call::{Call, Parameters, int, on, peek, plain, with_path, word};
use crate::entry::Entry;

traced! { Some(Api::Stdio);
    fopen(path, mode) OPEN => opens(path);
    fopen64 as fopen(path, mode) OPEN => opens(path);
    freopen(path, mode, stream) OPEN => opens(path);
    freopen64 as freopen(path, mode, stream) OPEN => opens(path);
    fdopen(number, mode) FILE => plain([int(number)], |_| [int(number)]);
    fclose(stream) CLOSE => on(fd(stream));
    fflush(stream) FILE => on(fd(stream));
    fseek(stream, offset, from) FILE => on(fd(stream));
    fseeko(stream, offset, from) FILE => on(fd(stream));
    fseeko64 as fseeko(stream, offset, from) FILE => on(fd(stream));
    rewind(stream) FILE => moves(stream, |_| 0);

    fread(buffer, size, count, stream) READ => moves(stream, |items| items_of(size, items));
    fread_unlocked(buffer, size, count, stream) READ => moves(stream, |items| items_of(size, items));
    __fread_chk as fread(buffer, room, size, count, stream) READ => moves(stream, |items| items_of(size, items));
    __fread_unlocked_chk as fread_unlocked(buffer, room, size, count, stream) READ => moves(stream, |items| items_of(size, items));
    fgets(buffer, size, stream) READ => moves(stream, |line| length(line));
    __fgets_chk as fgets(buffer, room, size, stream) READ => moves(stream, |line| length(line));
    getline(line, size, stream) READ => moves(stream, word);
    getdelim(line, size, end, stream) READ => moves(stream, word);
    __getdelim as getline(line, size, end, stream) READ => moves(stream, word);
    fgetc(stream) READ => moves(stream, one_byte);
    getc(stream) READ => moves(stream, one_byte);

    fwrite(buffer, size, count, stream) WRITE => moves(stream, |items| items_of(size, items));
    fwrite_unlocked(buffer, size, count, stream) WRITE => moves(stream, |items| items_of(size, items));
    fputs(text, stream) WRITE => moves(stream, |result| one_byte(result) * length(text));
    puts(text) WRITE => moves(stdout, |result| one_byte(result) * (length(text) + 1));
    fputc(byte, stream) WRITE => moves(stream, one_byte);
    putc(byte, stream) WRITE => moves(stream, one_byte);
    putchar(byte) WRITE => moves(stdout, one_byte);
    vprintf(format, list) WRITE => moves(stdout, int);
    vfprintf(stream, format, list) WRITE => moves(stream, int);
    __vprintf_chk as vprintf(flag, format, list) WRITE => moves(stdout, int);
    __vfprintf_chk as vfprintf(stream, flag, format, list) WRITE => moves(stream, int);
}

traced_variadic! { Some(Api::Stdio);
    printf via c"vprintf" WRITE => prints(1, |_| stdout);
    fprintf via c"vfprintf" WRITE => prints(2, |first| first);
    __printf_chk as printf via c"__vprintf_chk" WRITE => prints(2, |_| stdout);
    __fprintf_chk as fprintf via c"__vfprintf_chk" WRITE => prints(3, |first| first);
}

unsafe extern "C" {
    static stdout: usize;
}

/// A stream's descriptor, or -1. `fileno` would set `errno` for a stream that has none.
#[inline(always)]
unsafe fn fd(stream: usize) -> u64 {
    /// Where `struct _IO_FILE` of `<bits/types/struct_FILE.h>` has `_fileno`.
    const FILENO: usize = 112;
    // SAFETY: the caller passes a stream or null.
    if stream == 0 { u64::MAX } else { unsafe { peek::<i32>(stream + FILENO) }.max(-1) as u64 }
}

fn items_of(size: usize, items: usize) -> u64 {
    word(size.wrapping_mul(items))
}

/// 1 unless the result is `EOF`.
fn one_byte(result: usize) -> u64 {
    u64::from(result as i32 != libc::EOF)
}

unsafe fn length(text: usize) -> u64 {
    // SAFETY: the caller passes a string or null.
    if text == 0 { 0 } else { word(unsafe { libc::strlen(text as *const _) }) }
}

#[inline(always)]
unsafe fn opens(call: Call<impl Parameters>, path: usize) -> usize {
    // SAFETY: `path` is the call's path, and its result a stream or null.
    unsafe { with_path(call, path, |stream| [fd(stream)]) }
}

#[inline(always)]
unsafe fn moves(
    call: Call<impl Parameters>,
    stream: usize,
    bytes: impl FnOnce(usize) -> u64,
) -> usize {
    // SAFETY: `stream` is the call's stream.
    unsafe {
        let fd = fd(stream);
        plain(call, [fd], |result| [fd, bytes(result)])
    }
}

/// Calls the function's `va_list` twin, which takes the same `fixed` parameters first.
#[inline(always)]
unsafe fn prints(
    entry: &'static Entry,
    saved: &SavedArguments,
    fixed: usize,
    stream: impl FnOnce(usize) -> usize,
) -> usize {
    let mut list = saved.va_list(fixed);
    let mut parameters = [saved.integers[0], saved.integers[1], saved.integers[2], 0];
    parameters[fixed] = &raw mut list as usize;
    // SAFETY: the twin ignores the registers past its own parameters.
    unsafe { moves(Call::new(entry, saved.caller(), parameters), stream(parameters[0]), int) }
}
