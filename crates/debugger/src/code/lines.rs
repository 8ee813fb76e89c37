//! The line table.

use std::ops::Range;

use hetscope_kernel::report::Place;

use super::dwarf::Info;

pub struct Row {
    pub range: Range<u64>,
    /// Code that belongs to no line has that of the code before it.
    pub place: Place,
    pub is_statement: bool,
    pub ends_prologue: bool,
}

/// In the order of their addresses.
pub struct Lines(pub Vec<Row>);

impl Lines {
    pub fn read(info: &Info) -> Lines {
        let mut all = Vec::<Row>::new();
        for unit in &info.units {
            let Some(mut rows) = unit.inner.line_program.clone().map(|it| it.rows()) else {
                continue;
            };
            let mut open = None::<Row>;
            while let Ok(Some((_, row))) = rows.next_row() {
                let (start, before) = (row.address(), open.take());
                let own = row.line().zip(unit.files.get(row.file_index() as usize));
                let place =
                    own.map(|(line, file)| Place { file: file.clone(), line: line.get() as u32 });
                // Of several rows at one address the last holds, with the marks of all.
                let empty = before.as_ref().filter(|it| it.range.start == start);
                open = place
                    .or(before.as_ref().map(|it| it.place.clone()))
                    .filter(|_| !row.end_sequence())
                    .map(|place| Row {
                        range: start..start,
                        place,
                        is_statement: (row.is_stmt() && own.is_some())
                            || empty.is_some_and(|it| it.is_statement),
                        ends_prologue: row.prologue_end()
                            || empty.is_some_and(|it| it.ends_prologue),
                    });
                // The linker gives functions that it has dropped the address zero.
                all.extend(
                    before
                        .filter(|it| (1..start).contains(&it.range.start))
                        .map(|it| Row { range: it.range.start..start, ..it }),
                );
            }
        }
        all.sort_by_key(|it| it.range.start);
        Lines(all)
    }

    pub fn at(&self, address: u64) -> Option<&Row> {
        self.0[..self.0.partition_point(|it| it.range.start <= address)]
            .last()
            .filter(|it| it.range.contains(&address))
    }

    /// Those that start there.
    pub fn within(&self, range: Range<u64>) -> &[Row] {
        let index = |address| self.0.partition_point(|it| it.range.start < address);
        &self.0[index(range.start)..index(range.end.max(range.start))]
    }
}
