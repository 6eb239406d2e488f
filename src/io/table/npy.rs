//! A NumPy `.npy` array as a table: its last axis is the columns, or its fields are.

use npyz::{DType, Deserialize, NpyHeader, Order, TypeRead};
use num_complex::{Complex32, Complex64 as C};

use super::columns::Request;
use super::names::Role;
use super::{headerless, push_row};
use crate::error::Result;
use crate::limits;
use crate::problem::{RowPlace, Table};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

pub(super) fn read(mut table: Table, mut bytes: &[u8], request: &Request) -> Result<Table> {
    let file = table.file.clone();
    let refuse = |cause: String| file.general_error(format!("cannot read this array: {cause}"));
    let header = NpyHeader::from_reader(&mut bytes).map_err(|error| refuse(error.to_string()))?;
    let (dtype, shape) = (header.dtype(), header.shape());
    let size = |dtype: &DType| dtype.num_bytes().unwrap_or(0);
    let needed = shape.iter().fold(size(&dtype), |all, &count| all.saturating_mul(count as usize));
    if needed > bytes.len() {
        return Err(refuse("the file is shorter than its header says".into()));
    }
    let (types, names): (Vec<&DType>, _) = match (&dtype, shape) {
        (DType::Plain(_), &[_, .., width]) if (1..=limits::ENTRIES as u64).contains(&width) => {
            (vec![&dtype; width as usize], request.implied_names(width as usize).map_err(refuse)?)
        }
        (DType::Record(fields), [_]) => fields.iter().map(|f| (&f.dtype, f.name.clone())).unzip(),
        _ => {
            return Err(refuse(format!(
                "its shape is {shape:?}, and a table has a row for each point and a column for each of x, y and u"
            )));
        }
    };
    let columns = request.columns(&names).map_err(refuse)?;
    let row_size: usize = types.iter().map(|dtype| size(dtype)).sum();
    let (rows, is_matrix) = (needed / row_size.max(1), matches!(dtype, DType::Plain(_)));
    // The bytes from a row to the next, and the rows that lie between two columns.
    let by_columns = is_matrix && header.order() == Order::Fortran;
    let (stride, across) = if by_columns { (size(&dtype), rows) } else { (row_size, 1) };
    let starts =
        types.iter().scan(0, |at, dtype| Some(std::mem::replace(at, *at + across * size(dtype))));
    let fields: Vec<(usize, &DType)> = starts.zip(types.iter().copied()).collect();
    for row in 0..rows {
        let cell = |index: usize| {
            let (start, dtype) = fields.get(index).ok_or("has no value")?;
            number(dtype, &bytes[start + row * stride..]).ok_or_else(|| {
                format!("has the type {}; save it as float64 or complex128", dtype.descr())
            })
        };
        let pushed = push_row(&mut table, RowPlace::Array(row), &columns, cell);
        pushed.map_err(|message| table.error(RowPlace::Array(row), message))?;
    }
    let values = columns.iter().find(|by| by.role == Role::Value).and_then(|u| types.get(u.index));
    table.complex |=
        matches!(values, Some(DType::Plain(kind)) if kind.type_char() == npyz::TypeChar::Complex);
    if is_matrix
        && !request.is_mapped()
        && let Some(cause) = headerless::ambiguity(&table, types.len() - request.dims)
    {
        return Err(refuse(headerless::message(cause)));
    }
    Ok(table)
}

/// The number at the start of `bytes`.
fn number(dtype: &DType, bytes: &[u8]) -> Option<C> {
    fn read<T: Deserialize>(dtype: &DType, bytes: &[u8]) -> Option<T> {
        T::reader(dtype).ok()?.read_one(bytes).ok()
    }
    use npyz::TypeChar::{Complex, Float, Int, Uint};
    let DType::Plain(kind) = dtype else { return None };
    let widened = |z: Complex32| C::new(z.re.into(), z.im.into());
    Some(C::from(match (kind.type_char(), kind.size_field()) {
        (Complex, 16) => return read(dtype, bytes),
        (Complex, 8) => return read(dtype, bytes).map(widened),
        (Float, 8) => read::<f64>(dtype, bytes)?,
        (Float, 4) => read::<f32>(dtype, bytes)?.into(),
        (Int, 8) => read::<i64>(dtype, bytes)? as f64,
        (Int, 4) => read::<i32>(dtype, bytes)?.into(),
        (Int, 2) => read::<i16>(dtype, bytes)?.into(),
        (Uint, 8) => read::<u64>(dtype, bytes)? as f64,
        (Uint, 4) => read::<u32>(dtype, bytes)?.into(),
        (Uint, 2) => read::<u16>(dtype, bytes)?.into(),
        (Uint, 1) => read::<u8>(dtype, bytes)?.into(),
        _ => return None,
    }))
}
