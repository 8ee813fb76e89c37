//! A kernel's instructions as text, between its lines of source.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::Analysis;
use crate::lines::source_lines;

/// The lines of each file that has been read.
#[derive(Default)]
pub struct Sources(Mutex<FxHashMap<Arc<str>, Arc<[String]>>>);

impl Sources {
    fn of(&self, file: &Arc<str>) -> Arc<[String]> {
        let mut files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        files.entry(file.clone()).or_insert_with(|| source_lines(file).into()).clone()
    }
}

/// A name or a line from a file must not be able to steer the terminal.
fn comment(out: &mut String, text: &str) {
    out.extend(
        text.trim_end().chars().map(|letter| if letter.is_control() { ' ' } else { letter }),
    );
    out.push('\n');
}

/// The address and the two counts, by hand, since there are millions.
fn margin(out: &mut String, address: u64, counts: [u16; 2]) {
    const BLANKS: &str = "        ";

    let digits = address.max(1).ilog(16) + 1;
    out.push_str(&BLANKS[..8_usize.saturating_sub(digits as usize)]);
    out.extend(
        (0..digits)
            .rev()
            .filter_map(|place| char::from_digit((address >> (4 * place)) as u32 & 15, 16)),
    );
    for count in counts {
        let mut buffer = itoa::Buffer::new();
        let number = buffer.format(count);
        out.push_str(&BLANKS[..5_usize.saturating_sub(number.len())]);
        out.push_str(number);
    }
    out.push_str("  ");
}

impl Analysis<'_> {
    pub(crate) fn listing(&self, sources: &Sources) -> String {
        let (mut out, lines, mut last) =
            (String::with_capacity(64 * self.steps.len()), self.kernel.unit.lines(), None);
        for (index, block) in self.flow.blocks.iter().enumerate() {
            if let Some(name) = self.function_at(index) {
                out.push('\n');
                comment(&mut out, &format!("{name}, {}", self.kernel.target_name));
                out.push_str(" address VGPR SGPR\n");
            }
            if let Some(own) =
                block.within.map(|it| &self.flow.loops[it]).filter(|it| it.header == index)
            {
                out += &format!("; a loop at depth {}\n", own.depth);
            }
            for index in block.range.clone() {
                let (step, live) = (&self.steps[index], self.live[index]);
                if let Some(place) =
                    lines.at(step.address).filter(|&place| last.replace(place) != Some(place))
                {
                    let source = sources.of(&place.file);
                    comment(
                        &mut out,
                        &format!(
                            "; {place}  {:.200}",
                            source.get(place.line as usize - 1).map_or("", |it| it.trim())
                        ),
                    );
                }
                margin(&mut out, step.address, [live.vectors, live.scalars]);
                step.write(&mut out);
                if let Some(&target) = block
                    .successors
                    .last()
                    .filter(|_| index + 1 == block.range.end && step.name().contains("branch"))
                {
                    out += &format!(
                        "  ; to {:x}",
                        self.steps[self.flow.blocks[target].range.start].address
                    );
                }
                out.push('\n');
            }
        }
        out
    }
}
