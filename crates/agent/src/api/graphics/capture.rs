//! The frame that the user wants kept: when it is, and its image and shaders.

use std::sync::Arc;

use hetscope_trace::layout::{CAPTURE_FOLDER, image_name};

use super::frames;
use crate::{device, focus, lane, system};

fn wanted() -> Option<u64> {
    focus::get()?.capture_frame
}

#[inline]
pub fn is_now() -> bool {
    wanted() == Some(frames::current())
}

/// Whether what is made now may yet be used in that frame.
#[inline]
pub fn is_ahead() -> bool {
    wanted() >= Some(frames::current())
}

/// More than a program has under way at once.
pub const NEAR_FRAMES: u64 = 4;

pub fn is_near() -> bool {
    is_ahead() && wanted() <= Some(frames::current() + NEAR_FRAMES)
}

/// Reads what it can at an address that may be wild.
pub fn peek(address: u64, bytes: &mut [u8]) -> usize {
    let [to, from] = [bytes.as_mut_ptr() as u64, address]
        .map(|it| libc::iovec { iov_base: it as _, iov_len: bytes.len() });
    // SAFETY: the kernel checks the source, and the target is ours.
    unsafe {
        libc::process_vm_readv(system::process_id() as _, &to, 1, &from, 1, 0).max(0) as usize
    }
}

fn keep(name: &str, bytes: &[u8]) {
    lane::muted(|| {
        device::keep(CAPTURE_FOLDER, name, &[[bytes.as_ptr() as u64, bytes.len() as u64]])
    });
}

#[derive(Clone)]
pub struct Shader {
    /// Of its file, by which its language and stage are known.
    pub extension: &'static str,
    pub code: Arc<[u8]>,
}

impl Shader {
    pub fn keep(&self) {
        keep(&format!("{:08x}.{}", crc32fast::hash(&self.code), self.extension), &self.code);
    }
}

/// `pixels` are red, green and blue, from the top row on.
pub fn keep_image(width: u32, height: u32, pixels: impl Iterator<Item = [u8; 3]>) {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    match encoder
        .write_header()
        .and_then(|mut it| it.write_image_data(Vec::from_iter(pixels).as_flattened()))
    {
        Ok(()) => keep(&image_name(system::process_id()), &file),
        Err(cause) => miss_image(&cause.to_string()),
    }
}

pub fn miss_image(cause: &str) {
    device::notice(format_args!("the captured frame has no image: {cause}"));
}
