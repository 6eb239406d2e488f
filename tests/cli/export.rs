//! Gradients, lines and arrays. `tests/readers.py` reads the files with NumPy and VTK.

use crate::support::{Folder, LAPLACE, rows};

#[test]
fn a_line_has_its_ends_its_values_and_its_gradient() {
    let folder = Folder::new();
    folder.train(LAPLACE, &[]);
    let ran = folder.eval(&["--line", "-1,-0.5:2,1", "--samples", "7", "--gradient"]);
    assert!(
        ran.stdout.starts_with("x,y,u,uncertainty,du_dx,du_dy\n") && ran.stderr.contains("2 of 7")
    );
    let found = rows(&ran.stdout);
    assert_eq!((&found[0][..2], &found[6][..2]), (&[-1.0, -0.5][..], &[2.0, 1.0][..]));
    for row in &found[..5] {
        let (along, across) = (row[0].exp() * row[1].cos(), -row[0].exp() * row[1].sin());
        assert!(
            (row[2] - along).abs() < 1e-5 && (row[4] - along).hypot(row[5] - across) < 1e-4,
            "{row:?}"
        );
    }
    assert!(found[6][2..].iter().all(|number| number.is_nan()));

    // The curve rises from left to right, and ends where the line leaves the domain.
    folder.eval(&["--line", "-1,0:2,0", "--out", "cut.png"]);
    let image = folder.picture("cut.png");
    let height = |share: f64| {
        (0..660).find(|&y| {
            image.get_pixel((share * f64::from(image.width())) as u32, y).0 == [31, 119, 180]
        })
    };
    assert!(height(0.3).unwrap() > height(0.8).unwrap());
}

#[test]
fn an_exported_array_reads_back_as_points() {
    let folder = Folder::new();
    folder.train(LAPLACE, &[]);
    folder.eval(&["--line", "0,0:1,1", "--out", "cut.npy"]);
    let again = folder.eval(&["--points", "cut.npy"]).stdout;
    assert_eq!(again, folder.eval(&["--line", "0,0:1,1"]).stdout);
}
