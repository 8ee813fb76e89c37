//! Takes little-endian fields off the front of a record.

#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn bytes(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    pub fn half(&mut self) -> Option<u32> {
        self.bytes(4)?.try_into().ok().map(u32::from_le_bytes)
    }

    pub fn word(&mut self) -> Option<u64> {
        self.bytes(8)?.try_into().ok().map(u64::from_le_bytes)
    }

    pub fn words(&mut self, count: u64) -> Option<impl Iterator<Item = u64> + use<'a>> {
        Some(
            self.bytes(count.checked_mul(8)?)?
                .as_chunks()
                .0
                .iter()
                .map(|&it| u64::from_le_bytes(it)),
        )
    }

    /// Up to the first zero.
    pub fn text(self) -> &'a [u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    /// One that follows its padded size.
    pub fn string(&mut self) -> Option<String> {
        let size = self.half()?;
        Some(String::from_utf8_lossy(Fields(self.bytes(size.into())?).text()).into())
    }
}
