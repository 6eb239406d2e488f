//! Feeds each reader damaged copies of sound input. It may refuse them, but not panic or hang.
//!
//! A test takes a few hundred seeded cases. With `FUZZ_SECONDS` set it goes on for that long, from
//! the seed `FUZZ_SEED`. The case under way is in a file, which stays if it fails.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Instant;

use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::analysis::Prepared;
use crate::report::Truth;
use crate::seed::{self, Purpose, Stream};
use crate::{Gpu, Model, Problem};

/// No case of a few kilobytes should take longer.
const MOST_SECONDS: f64 = 30.0;
const NUMBERS: [&str; 14] = [
    "0",
    "-1",
    "1",
    "2",
    "3",
    "1e-300",
    "1e300",
    "-0.0",
    "1e-9",
    "1e9",
    "4294967296",
    "18446744073709551615",
    "0.5",
    "17",
];
const WORDS: [&str; 24] = [
    "(", ")", "[", "]", "\"", ",", ";", "\n", "\t", " ", "#", "é", "\0", "nan", "null", "/0", "^",
    "*u", "*i", "-", "lap(", "dn(u)", "jump(u)", "=",
];

/// One to three edits: another number, a word, a cut, a byte, or a piece of another input.
fn damaged(sound: &[Vec<u8>], rng: &mut Stream) -> Vec<u8> {
    let mut bytes = sound.choose(rng).unwrap().clone();
    for _ in 0..rng.random_range(1..=3) {
        let at = rng.random_range(0..=bytes.len());
        let is_numeric = |byte: &u8| byte.is_ascii_digit() || *byte == b'.';
        let stretch = at..bytes.len().min(at + rng.random_range(1..12));
        let (range, new) = match rng.random_range(0..8) {
            0..4 => {
                let start = at + bytes[at..].iter().take_while(|byte| !is_numeric(byte)).count();
                let length = bytes[start..].iter().take_while(|byte| is_numeric(byte)).count();
                (start..start + length, NUMBERS.choose(rng).unwrap().as_bytes().to_vec())
            }
            4 => (at..at, WORDS.choose(rng).unwrap().as_bytes().to_vec()),
            5 => (stretch, Vec::new()),
            6 => (at..bytes.len().min(at + 1), vec![rng.random()]),
            _ => {
                let other = sound.choose(rng).unwrap();
                let pieces: Vec<&[u8]> =
                    other.split_inclusive(|byte| b"\n ,".contains(byte)).collect();
                (if rng.random() { stretch } else { at..at }, pieces.choose(rng).unwrap().to_vec())
            }
        };
        bytes.splice(range, new);
    }
    bytes
}

/// `read` gets the file of each case, and says whether it was taken.
fn fuzz(cases: usize, mut next: impl FnMut(&mut Stream) -> Vec<u8>, read: impl Fn(&Path) -> bool) {
    let setting = |name: &str| std::env::var(name).map_or(0, |value| value.parse::<u64>().unwrap());
    let (rng, folder) = (
        &mut seed::stream(setting("FUZZ_SEED"), Purpose::Probes),
        tempfile::tempdir().unwrap().keep(),
    );
    let (start, mut count, mut taken, mut failed) = (Instant::now(), 0, 0, Vec::new());
    while count < cases || start.elapsed().as_secs() < setting("FUZZ_SECONDS") {
        let (path, clock) = (folder.join(count.to_string()), Instant::now());
        std::fs::write(&path, next(rng)).unwrap();
        match catch_unwind(AssertUnwindSafe(|| read(&path))) {
            Ok(is_taken)
                if setting("FUZZ_SECONDS") == 0 || clock.elapsed().as_secs_f64() < MOST_SECONDS =>
            {
                taken += usize::from(is_taken);
                std::fs::remove_file(path).unwrap();
            }
            _ => failed.push(path),
        }
        count += 1;
    }
    println!("{count} cases, of which {taken} were taken");
    assert!(failed.is_empty(), "these panicked or were slow: {failed:?}");
    assert!(0 < taken && taken < count, "the damage must leave some cases sound, and not all");
    std::fs::remove_dir(folder).unwrap();
}

/// All that `train` does before it opens a device.
fn is_sound(problem: crate::Result<Problem>) -> bool {
    problem.is_ok_and(|problem| Truth::new(&problem).is_ok() && Prepared::new(&problem, 0).is_ok())
}

fn shipped() -> Vec<String> {
    let folder =
        std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios")).unwrap();
    let mut texts: Vec<String> =
        folder.map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap()).collect();
    texts.sort();
    texts
}

#[test]
fn scenarios() {
    let is_code = |line: &&str| !line.starts_with("//");
    let sound: Vec<Vec<u8>> = shipped()
        .iter()
        .map(|text| text.split_inclusive('\n').filter(is_code).collect::<String>().into())
        .collect();
    fuzz(60, |rng| damaged(&sound, rng), |path| is_sound(Problem::load(path, &[])));
}

#[test]
fn formulas() {
    let sound = [
        "div((2 + sin(3*x) * y^2) * grad(u)) + 0.5 * dx(u) = if(x > 0.5 && y < 1, exp(-2 * x), atan2(y, x + 2))",
        "lap(u) + (4 + 0.1*i)^2 * u = sqrt(abs(x - 0.3)) / max(1, y) + besselj(1, 2 * x)",
        "dx(dx(u)) + 2 * dy(dy(u)) + 0.2 * dx(dy(u)) - sinh(u) * ln(2 + u^2) = tanh(5 * x) ^ 3",
    ];
    let scenario = |rng: &mut Stream| {
        let formula = String::from_utf8_lossy(&damaged(&sound.map(Vec::from), rng)).into_owned();
        format!("(domain: Box(x: (0, 1), y: (0, 1)), boundary: [(holds: \"u = x\")], equation: {formula:?})").into_bytes()
    };
    fuzz(200, scenario, |path| is_sound(Problem::load(path, &[])));
}

#[test]
fn tables() {
    let header = "{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }\n";
    let numbers = [0.5, 0.25, 1.0, 0.1, 0.9, -2.0].map(f64::to_le_bytes).concat();
    let sound = [
        "A title\nx,y,u,sigma\nm,m,Pa,Pa\n0.5,0.25,1e-3,0.1\n0.1,0.9,-2,0.2\n1,0,3,1\n".into(),
        "% X   Y   u (1)\n0.5   0.25   1+2i\n0.1   0.9   3-4i\n".into(),
        "\"x\";\"y\";\"mag [dB]\";\"phase [deg]\"\r\n0,5;0,25;-3;90\r\n0,1;0,9;-6;45\r\n".into(),
        "Grid Size: [1mm 1mm]\nX, Y, Complex data \"H\"\n0.5 0.25  1 2\n0.1 0.9  Nan Nan\n".into(),
        "VARIABLES = \"x\"\n\"y\"\n\"u\"\nZONE I=2, F=POINT\n0.5 0.25 1\n0.1 0.9 3\n".into(),
        "0.5,0.25,1,2\n0.1,0.9,3,4 # a note\n1,0,5,6\n".into(),
        [
            &b"\x93NUMPY\x01\0"[..],
            &(header.len() as u16).to_le_bytes(),
            header.as_bytes(),
            &numbers,
        ]
        .concat(),
    ];
    let read = |path: &Path| {
        let read = |columns: &str| {
            Problem::from_text(&format!(
                "(domain: Box(x: (0, 1), y: (0, 1)), equation: \"lap(u) = 0\", data: [File(path: {path:?}, {columns})])"
            ))
        };
        _ = crate::io::read_points(path, 3);
        _ = read(r#"columns: ["y", "x", "", "u"]"#);
        read("").is_ok()
    };
    fuzz(300, |rng| damaged(&sound, rng), read);
}

/// The header's length is kept true, or hardly any case would get past it.
#[test]
fn models() {
    let gpu = Gpu::open(None).unwrap();
    let settings =
        ["network=(depth: 1, width: 2)", "training=(stages: [Lm(steps: 1)], points: 400)"]
            .map(String::from);
    let trained = ["open_segment", "inclusion", "l_shape", "ib4_smeared", "sphere_interface"];
    let cases = trained.map(|name| (name, &settings[..])).into_iter();
    let cases =
        cases.chain(["duct", "k7_n5_convex", "sphere_interface"].map(|name| (name, &[][..])));
    let parts = Vec::from_iter(cases.map(|(name, settings)| {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("scenarios/{name}.ron"));
        let mut model =
            crate::solve(&Problem::load(&path, settings).unwrap(), &gpu, 0).unwrap().model;
        model.field.posterior = None;
        let bytes = model.to_bytes().unwrap();
        let (header, tensors) =
            bytes[8..].split_at(u64::from_le_bytes(bytes[..8].try_into().unwrap()) as usize);
        (header.to_vec(), tensors.to_vec())
    }));
    let file = |rng: &mut Stream| {
        let (header, tensors) = parts.choose(rng).unwrap();
        let header = damaged(std::slice::from_ref(header), rng);
        [&(header.len() as u64).to_le_bytes()[..], &header, tensors].concat()
    };
    let points = [[0.1, 0.0, 0.0], [-0.6, 0.3, 0.2], [0.5, 0.0, 0.0]];
    fuzz(100, file, |path| {
        Model::load(path).is_ok_and(|model| model.values(&points).len() == points.len())
    });
}
