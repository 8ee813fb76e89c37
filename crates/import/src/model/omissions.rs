//! Counts and names what an import leaves out.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

pub const UNTIMED: &str = "without a valid time";
const MAX_KINDS: usize = 24;
const MAX_NOTES: usize = 8;

#[derive(Default)]
pub struct Omissions {
    skipped: BTreeMap<String, u64>,
    notes: Vec<String>,
    further_notes: usize,
}

impl Omissions {
    /// `kind` completes "records ...".
    pub fn skip(&mut self, kind: &str, count: u64) {
        let is_full = self.skipped.len() >= MAX_KINDS && !self.skipped.contains_key(kind);
        let kind = if is_full { "of other kinds" } else { kind };
        match self.skipped.get_mut(kind) {
            Some(sum) => *sum += count,
            None if count > 0 => drop(self.skipped.insert(kind.into(), count)),
            None => {}
        }
    }

    /// `problem` completes a sentence about the file.
    pub fn note(&mut self, path: &Path, problem: &str) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.say(format!("{name} {problem}"));
    }

    pub fn say(&mut self, sentence: String) {
        match self.notes.len() < MAX_NOTES {
            true => self.notes.push(sentence),
            false => self.further_notes += 1,
        }
    }

    pub fn notices(&self) -> Vec<String> {
        let mut notices = self.notes.clone();
        if self.further_notes > 0 {
            notices.push(format!("the import met {} more such problems", self.further_notes));
        }
        let mut kinds: Vec<_> = self.skipped.iter().collect();
        kinds.sort_by_key(|(_, count)| Reverse(**count));
        let total: u64 = self.skipped.values().sum();
        let kinds: Vec<_> = kinds.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
        if total > 0 {
            let records = if total == 1 { "record" } else { "records" };
            notices.push(format!("the import skipped {total} {records}: {}", kinds.join(", ")));
        }
        // Parts of them come from the file, and go to a terminal.
        notices
            .iter()
            .map(|text| text.chars().take(4000).filter(|c| !c.is_control()).collect())
            .collect()
    }
}
