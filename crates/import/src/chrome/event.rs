//! Picks from one event the fields that the import needs.

use super::scan::{Scanned, Scanner, Text, nanoseconds, whole};
use crate::model::Shape;

/// PyTorch's categories, now and before version 1.12.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Category {
    #[default]
    Other,
    Operator,
    Annotation,
    Python,
    Call,
    Kernel,
    Copy,
    Fill,
    /// It only repeats other events, or marks the profiler's own span.
    Repeat,
    Overhead,
}

impl Category {
    #[inline(always)]
    fn named(name: &[u8]) -> Category {
        match name {
            b"cpu_op" | b"Operator" => Category::Operator,
            b"user_annotation" => Category::Annotation,
            b"python_function" => Category::Python,
            b"cuda_runtime" | b"cuda_driver" | b"xpu_runtime" | b"Runtime" => Category::Call,
            b"kernel" | b"Kernel" => Category::Kernel,
            b"gpu_memcpy" | b"Memcpy" => Category::Copy,
            b"gpu_memset" | b"Memset" => Category::Fill,
            b"gpu_user_annotation" | b"cuda_sync" => Category::Repeat,
            b"overhead" => Category::Overhead,
            _ => Category::Other,
        }
    }

    #[inline(always)]
    fn has_details(self) -> bool {
        matches!(self, Category::Call | Category::Kernel | Category::Copy | Category::Fill)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Event {
    /// 0 if it has none.
    pub phase: u8,
    pub category: Category,
    pub name: Text,
    pub pid: Text,
    pub tid: Text,
    pub id: Text,
    pub args: Text,
    pub start: Option<i64>,
    pub duration: Option<i64>,
    pub correlation: u64,
    pub bytes: u64,
    pub device: Option<u32>,
    pub stream: Option<u64>,
    pub shape: Shape,
}

#[inline(always)]
fn small(text: &[u8]) -> Option<u32> {
    whole(text)?.try_into().ok()
}

fn triple(list: &[u8]) -> [u32; 3] {
    let inner = list.get(1..list.len().saturating_sub(1)).unwrap_or_default();
    let mut sizes = inner.split(|&byte| byte == b',').map(|size| small(size.trim_ascii()));
    [(); 3].map(|()| sizes.next().flatten().unwrap_or(0))
}

impl Event {
    #[inline(always)]
    pub fn scan(&mut self, scanner: &mut Scanner) -> Scanned<()> {
        let mut is_detailed = false;
        scanner.object(
            #[inline(always)]
            |scanner, key| {
                if key == b"args" && self.category.has_details() && scanner.peek()? == b'{' {
                    let start = scanner.at;
                    self.details(scanner)?;
                    (self.args, is_detailed) = (Text::new(start, scanner.at), true);
                    return Ok(());
                }
                let value = scanner.value()?;
                let bytes = value.of(scanner.bytes);
                match key {
                    b"ph" => self.phase = if let [phase] = bytes { *phase } else { 0 },
                    b"cat" => self.category = Category::named(bytes),
                    b"name" => self.name = value,
                    b"pid" => self.pid = value,
                    b"tid" => self.tid = value,
                    b"ts" => self.start = nanoseconds(bytes),
                    b"dur" => self.duration = nanoseconds(bytes),
                    b"id" | b"id2" => self.id = value,
                    b"args" => self.args = value,
                    _ => {}
                }
                Ok(())
            },
        )?;
        // Tools that sort keys put the arguments before the category.
        if self.category.has_details() && !is_detailed {
            let _ = self.details(&mut Scanner::new(self.args.of(scanner.bytes)));
        }
        Ok(())
    }

    fn details(&mut self, scanner: &mut Scanner) -> Scanned<()> {
        scanner.object(
            #[inline(always)]
            |scanner, key| {
                let value = scanner.slice()?;
                match key {
                    b"correlation" => self.correlation = whole(value).unwrap_or(0),
                    b"device" => self.device = small(value),
                    b"stream" => self.stream = whole(value),
                    b"bytes" => self.bytes = whole(value).unwrap_or(0),
                    b"grid" => self.shape.grid = triple(value),
                    b"block" => self.shape.block = triple(value),
                    b"registers per thread" => self.shape.registers = small(value).unwrap_or(0),
                    b"shared memory" => self.shape.shared_bytes = small(value).unwrap_or(0),
                    _ => {}
                }
                Ok(())
            },
        )
    }

    /// Flow arrows say again what correlation ids do.
    #[inline(always)]
    pub fn is_repeat(&self) -> bool {
        matches!(self.phase, b's' | b't' | b'f') || self.category == Category::Repeat
    }

    /// The members of its `args`.
    pub fn arguments<'a>(&self, bytes: &'a [u8]) -> Vec<(&'a [u8], &'a [u8])> {
        let mut members = Vec::new();
        let _ = Scanner::new(self.args.of(bytes)).object(|scanner, key| {
            members.push((key, scanner.slice()?));
            Ok(())
        });
        members
    }
}
