//! A NumPy `.npy` array as the text of a table, so that it is read and refused as any other is.

use std::fmt::Write;
use std::io::{self, Error};

use npyz::{DType, Deserialize, NpyHeader, Order, TypeChar, TypeRead, TypeStr};

use crate::error::{Result, Source};
use crate::limits;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// The last axis is the columns. An array of records gets a header of their fields' names.
pub(super) fn as_text(name: String, bytes: &[u8]) -> Result<Source> {
    match lines(bytes) {
        Ok(text) => Ok(Source { name, text }),
        Err(error) => Err(Source { name, text: String::new() }
            .general_error(format!("cannot read this array: {error}"))),
    }
}

fn lines(mut bytes: &[u8]) -> io::Result<String> {
    let header = NpyHeader::from_reader(&mut bytes)?;
    let (dtype, mut text) = (header.dtype(), String::new());
    let size = |dtype: &DType| dtype.num_bytes().unwrap_or(0);
    let shape: Vec<usize> = header.shape().iter().map(|&count| count as usize).collect();
    if shape
        .iter()
        .try_fold(size(&dtype), |bytes, &count| bytes.checked_mul(count))
        .is_none_or(|needed| needed > bytes.len())
    {
        return Err(Error::other("the file is shorter than its header says"));
    }
    // The rows, the bytes from one to the next, and each column's type and first byte.
    let (rows, stride, columns): (usize, usize, Vec<(&DType, usize)>) = match (&dtype, &shape[..]) {
        (DType::Plain(kind), _) if !is_read(kind) => {
            return Err(Error::other(format!(
                "its type is {kind}; save it as float64 or complex128"
            )));
        }
        (DType::Plain(_), &[ref leading @ .., width @ 1..=limits::ENTRIES])
            if !leading.is_empty() =>
        {
            let rows = leading.iter().product();
            let (down, across) = if header.order() == Order::C { (width, 1) } else { (1, rows) };
            (
                rows,
                down * size(&dtype),
                (0..width).map(|ix| (&dtype, ix * across * size(&dtype))).collect(),
            )
        }
        (DType::Record(fields), &[rows]) => {
            let names: Vec<String> = fields
                .iter()
                .map(|field| field.name.replace(['\t', '\n', '\r', '"'], " "))
                .collect();
            text = names.join("\t") + "\n";
            let start = |ix: usize| fields[..ix].iter().map(|field| size(&field.dtype)).sum();
            (
                rows,
                size(&dtype),
                fields.iter().enumerate().map(|(ix, field)| (&field.dtype, start(ix))).collect(),
            )
        }
        _ => {
            return Err(Error::other(format!(
                "its shape is {shape:?}, and a table has a row for each point and a column for each of x, y and u"
            )));
        }
    };
    if rows > limits::ROWS {
        return Err(Error::other(format!("it has more rows than the limit of {}", limits::ROWS)));
    }
    for row in 0..rows {
        for (dtype, start) in &columns {
            cell(dtype, &bytes[row * stride + start..], &mut text)?;
            text.push('\t');
        }
        text.push('\n');
    }
    Ok(text)
}

fn is_read(kind: &TypeStr) -> bool {
    let mut text = String::new();
    cell(&DType::Plain(kind.clone()), &[0; 16], &mut text).is_ok() && !text.is_empty()
}

/// Writes nothing for a type that is no number.
fn cell(dtype: &DType, bytes: &[u8], text: &mut String) -> io::Result<()> {
    fn read<T: Deserialize>(kind: &TypeStr, bytes: &[u8]) -> io::Result<T> {
        T::reader(&DType::Plain(kind.clone())).map_err(Error::other)?.read_one(bytes)
    }
    let DType::Plain(kind) = dtype else { return Ok(()) };
    let written = match (kind.type_char(), kind.size_field()) {
        (TypeChar::Float, 8) => write!(text, "{:?}", read::<f64>(kind, bytes)?),
        (TypeChar::Float, 4) => write!(text, "{:?}", read::<f32>(kind, bytes)?),
        (TypeChar::Int, 8) => write!(text, "{}", read::<i64>(kind, bytes)?),
        (TypeChar::Int, 4) => write!(text, "{}", read::<i32>(kind, bytes)?),
        (TypeChar::Int, 2) => write!(text, "{}", read::<i16>(kind, bytes)?),
        (TypeChar::Uint, 8) => write!(text, "{}", read::<u64>(kind, bytes)?),
        (TypeChar::Uint, 4) => write!(text, "{}", read::<u32>(kind, bytes)?),
        (TypeChar::Uint, 2) => write!(text, "{}", read::<u16>(kind, bytes)?),
        (TypeChar::Uint, 1) => write!(text, "{}", read::<u8>(kind, bytes)?),
        (TypeChar::Complex, 16) => {
            write!(text, "{:e}", read::<num_complex::Complex64>(kind, bytes)?)
        }
        (TypeChar::Complex, 8) => {
            write!(text, "{:e}", read::<num_complex::Complex32>(kind, bytes)?)
        }
        _ => Ok(()),
    };
    written.map_err(Error::other)
}
