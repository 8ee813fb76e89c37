//! I/O by file, from one process's calls on descriptors.

use std::cmp::Reverse;

use hetscope_trace::event::{Call, Outcome};
use hetscope_trace::role::Role;
use rustc_hash::FxHashMap;

use crate::report::FileRow;

#[derive(Default)]
pub struct Files {
    rows: Vec<FileRow>,
    by_path: FxHashMap<String, usize>,
    by_descriptor: FxHashMap<i64, usize>,
    /// An open call that awaits the note with its path: its descriptor, folder and time.
    opening: Option<(i64, i64, Option<u64>)>,
}

impl Files {
    fn row_of(&mut self, path: &str) -> usize {
        self.by_path.get(path).copied().unwrap_or_else(|| {
            self.rows.push(FileRow { path: path.into(), ..FileRow::default() });
            self.by_path.insert(path.into(), self.rows.len() - 1);
            self.rows.len() - 1
        })
    }

    /// A descriptor that was inherited, or is a pipe or a socket, goes by its number.
    fn row_at(&mut self, fd: i64) -> usize {
        self.by_descriptor.get(&fd).copied().unwrap_or_else(|| {
            let row = match fd {
                0 => self.row_of("(standard input)"),
                1 => self.row_of("(standard output)"),
                2 => self.row_of("(standard error)"),
                _ => self.row_of(&format!("(descriptor {fd})")),
            };
            self.by_descriptor.insert(fd, row);
            row
        })
    }

    /// `shown_ns` is the call's time if it is to be counted.
    pub fn call(&mut self, role: Role, call: &Call, shown_ns: Option<u64>) {
        let (fd, result) = (call.argument(0) as i64, call.argument(1) as i64);
        self.opening = (role == Role::OPEN).then_some((fd, call.argument(2) as i64, shown_ns));
        if fd < 0 || role == Role::OPEN {
            return;
        }
        let has_returned = call.outcome == Outcome::Returned;
        let is_worth_a_row =
            matches!(role, Role::READ | Role::WRITE) || self.by_descriptor.contains_key(&fd);
        if let Some(ns) = shown_ns.filter(|_| is_worth_a_row) {
            let row = self.row_at(fd);
            let row = &mut self.rows[row];
            row.time_ns = row.time_ns.saturating_add(ns);
            let bytes = if has_returned { result.max(0) as u64 } else { 0 };
            match role {
                Role::READ => {
                    (row.reads, row.read_bytes) =
                        (row.reads + 1, row.read_bytes.saturating_add(bytes))
                }
                Role::WRITE => {
                    (row.writes, row.written_bytes) =
                        (row.writes + 1, row.written_bytes.saturating_add(bytes))
                }
                _ => {}
            }
        }
        match role {
            Role::CLOSE => drop(self.by_descriptor.remove(&fd)),
            Role::DUPLICATE if has_returned && result >= 0 => {
                let row = self.row_at(fd);
                self.by_descriptor.insert(result, row);
            }
            _ => {}
        }
    }

    pub fn path(&mut self, path: &[u8]) {
        let Some((fd, folder, shown_ns)) = self.opening.take().filter(|&(fd, ..)| fd >= 0) else {
            return;
        };
        let mut path = String::from_utf8_lossy(path).into_owned();
        if let Some(&folder) =
            self.by_descriptor.get(&folder).filter(|_| folder > 0 && !path.starts_with('/'))
        {
            let folder = &self.rows[folder].path;
            if folder.len() + path.len() < hetscope_trace::event::MAX_TEXT_BYTES {
                path = format!("{}/{path}", folder.trim_end_matches('/'));
            }
        }
        let index = self.row_of(&path);
        self.by_descriptor.insert(fd, index);
        if let Some(ns) = shown_ns {
            let row = &mut self.rows[index];
            (row.opens, row.time_ns) = (row.opens + 1, row.time_ns.saturating_add(ns));
        }
    }

    /// Adds another process's files, by path.
    pub fn merge(&mut self, other: Files) {
        for row in other.rows.into_iter().filter(|row| row.opens + row.reads + row.writes > 0) {
            let index = self.row_of(&row.path);
            let sum = &mut self.rows[index];
            sum.processes += 1;
            sum.opens += row.opens;
            sum.reads += row.reads;
            sum.writes += row.writes;
            sum.read_bytes = sum.read_bytes.saturating_add(row.read_bytes);
            sum.written_bytes = sum.written_bytes.saturating_add(row.written_bytes);
            sum.time_ns = sum.time_ns.saturating_add(row.time_ns);
        }
    }

    pub fn into_rows(mut self) -> Vec<FileRow> {
        self.rows.sort_by(|a, b| (Reverse(a.time_ns), &a.path).cmp(&(Reverse(b.time_ns), &b.path)));
        self.rows
    }
}
