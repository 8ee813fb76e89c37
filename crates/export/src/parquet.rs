//! A table as Parquet files, in a folder for each process, as Hive names them.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hetscope_analysis::Meter;
use hetscope_tables::{Column, Kind, Row, Selection, Table, Tables, Value};
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical, ZstdLevel};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;
use rayon::prelude::*;

use crate::{ExportError, rows};

/// Each writer holds one group's rows: 18 MB.
const GROUP_ROWS: usize = 1 << 17;
const MAX_WRITERS: usize = 16;
const PARTITION: &str = "process=";

fn create(path: &Path, columns: &[Column]) -> Result<SerializedFileWriter<File>> {
    let mut properties =
        WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
    let mut fields = Vec::new();
    for Column { name, kind, .. } in columns {
        let (physical, logical) = match kind {
            Kind::Integer => (Physical::INT64, None),
            Kind::Real => (Physical::DOUBLE, None),
            Kind::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
        fields.push(field.with_repetition(Repetition::OPTIONAL).build()?.into());
        if ["start_ns", "end_ns", "launch_ns", "time_ns"].contains(name) {
            properties = (properties.set_column_dictionary_enabled((*name).into(), false))
                .set_column_encoding((*name).into(), Encoding::DELTA_BINARY_PACKED);
        }
    }
    let schema = Type::group_type_builder("row").with_fields(fields).build()?;
    path.parent().map(fs::create_dir_all).transpose()?;
    SerializedFileWriter::new(File::create(path)?, Arc::new(schema), properties.build().into())
}

fn put<T: DataType>(
    writer: &mut SerializedColumnWriter,
    rows: &[Row],
    mut value: impl FnMut(&Row) -> Option<T::T>,
) -> Result<()> {
    for some in rows.chunks(4096) {
        let mut values = Vec::with_capacity(some.len());
        let are_present = Vec::from_iter(
            some.iter().map(|row| value(row).map(|it| values.push(it)).is_some().into()),
        );
        writer.typed::<T>().write_batch(&values, Some(&are_present), None)?;
    }
    Ok(())
}

/// The files of one source's rows, which come process by process.
struct Files<'a> {
    tables: &'a Tables,
    table: &'static Table,
    folder: &'a Path,
    source: usize,
    open: Option<(Value<'a>, SerializedFileWriter<File>)>,
    rows: Vec<Row>,
}

impl<'a> Files<'a> {
    fn begin(&mut self, process: Value<'a>) -> Result<()> {
        self.close()?;
        let path = self.folder.join(format!("{PARTITION}{process}/part-{}.parquet", self.source));
        // The folder's name gives the first column.
        self.open = Some((process, create(&path, &self.table.columns[1..])?));
        Ok(())
    }

    fn add(&mut self, row: &Row) -> Result<()> {
        let process = (self.table.columns[0].get)(self.tables, row);
        if self.open.as_ref().is_none_or(|it| it.0 != process) {
            self.begin(process)?;
        }
        self.rows.push(*row);
        if self.rows.len() == GROUP_ROWS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let Some((_, file)) = self.open.as_mut().filter(|_| !self.rows.is_empty()) else {
            return Ok(());
        };
        let (mut group, rows) = (file.next_row_group()?, &self.rows);
        for column in &self.table.columns[1..] {
            let Some(mut writer) = group.next_column()? else { break };
            let (get, mut last) = (|row: &Row| (column.get)(self.tables, row), ByteArray::from(""));
            match column.kind {
                Kind::Integer => put::<Int64Type>(&mut writer, rows, |row| {
                    if let Value::Integer(it) = get(row) { Some(it) } else { None }
                }),
                Kind::Real => put::<DoubleType>(&mut writer, rows, |row| {
                    if let Value::Real(it) = get(row) { Some(it) } else { None }
                }),
                Kind::Text => put::<ByteArrayType>(&mut writer, rows, |row| {
                    let Value::Text(text) = get(row) else { return None };
                    if last.data() != text.as_bytes() {
                        last = text.into_owned().into_bytes().into();
                    }
                    Some(last.clone())
                }),
            }?;
            writer.close()?;
        }
        self.rows.clear();
        group.close().map(drop)
    }

    /// Returns whether a file was open.
    fn close(&mut self) -> Result<bool> {
        self.flush()?;
        Ok(self.open.take().map(|it| it.1.close()).transpose()?.is_some())
    }
}

/// Removes an earlier export's files, which a reader would take for a part of this one.
fn clear(folder: &Path) -> Result<(), ExportError> {
    let list = |path: &Path| fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path());
    let is_named = |path: &Path, start: &str| {
        path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    let parts = Vec::from_iter(list(folder));
    let files: Vec<PathBuf> = parts.iter().flat_map(|it| list(it)).collect();
    let odd_part =
        parts.iter().find(|it| !is_named(it, PARTITION) || it.is_symlink() || !it.is_dir());
    if let Some(path) = odd_part.or(files
        .iter()
        .find(|it| !is_named(it, "part-") || it.extension().is_none_or(|end| end != "parquet")))
    {
        return Err(ExportError::InTheWay { path: path.clone() });
    }
    (files
        .iter()
        .try_for_each(fs::remove_file)
        .and_then(|()| parts.iter().try_for_each(fs::remove_dir)))
    .map_err(ExportError::at(folder))
}

/// The files go to `FOLDER/TABLE/process=N`.
pub fn write(
    tables: &Tables,
    table: &'static Table,
    folder: &Path,
    meter: &dyn Meter,
) -> Result<(), ExportError> {
    let (folder, sources) = (&folder.join(table.name), tables.trace.sources().count());
    clear(folder)?;
    // The analysis uses all threads, so none of them may wait for it.
    if table.needs_analysis {
        tables.ledger();
    }
    meter.begin(table.name, sources as u64);
    let files = |source| Files { tables, table, folder, source, open: None, rows: Vec::new() };
    let write = |source: usize| -> io::Result<bool> {
        let (mut files, mut selection) = (files(source), Selection::new(table));
        selection.sources = source..source + 1;
        // A monitor has the samples of all its host's processes.
        selection
            .order
            .extend((source >= tables.trace.processes.len()).then_some((&table.columns[0], false)));
        rows::each(tables, &selection, |row| Ok(files.add(row)?))?;
        meter.advance(1);
        Ok(files.close()?)
    };
    let all = (0..sources).into_par_iter().with_min_len(sources.div_ceil(MAX_WRITERS).max(1));
    let mut written = all.map(write).try_reduce(|| false, |a, b| Ok(a || b));
    // Readers learn the columns from a file.
    if let (Ok(false), mut empty) = (&written, files(0)) {
        written = empty.begin(Value::Integer(0)).and_then(|()| empty.close()).map_err(Into::into);
    }
    written.map(drop).map_err(ExportError::at(folder))
}
