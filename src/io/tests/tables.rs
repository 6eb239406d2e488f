use glam::DVec3;

use num_complex::Complex64 as C;

use crate::io::table::{self, Request};
use crate::problem::{Content, Table};

fn parse(text: impl AsRef<[u8]>, with_values: bool) -> Result<Table, String> {
    let request = Request::new(2, if with_values { Content::Values("u") } else { Content::Points });
    table::from_bytes("t.csv".into(), text.as_ref(), &request).map_err(|error| error.to_string())
}

#[test]
fn the_ways_that_people_save_a_table_read_the_same() {
    for text in [
        "x,y,u\n0.5,-1,2e-3\n1,0.25,4\n",
        "x,y,u\r\n0.5,-1,2e-3\r\n1,0.25,4",
        "x,y,u\r0.5,-1,2e-3\r1,0.25,4\r",
        "X;Y;U\n0,5;-1;0,002\n1;0,25;4\n;;\n",
        "x\ty\tu\n0,5\t\u{2212}1\t2E-03\n1\t0,25\t+4\n",
        "  x   y   u\n 0.5  -1  0.002\n\n 1  .25  4.\n",
        "0.5,-1,0.002\n1,0.25,4\n",
        "0.5, -1, 0.002,\n1, 0.25, 4,\n",
        "Scan 3 of tank B, 2024\n\nx [mm], y [mm], pressure (Pa)\n0.5,-1,0.002\n,,\n1,0.25,4\n",
        "% Model: a.mph\n% X   Y   u (1)\n0.5   -1   0.002\n# a note\n1   0.25   4\n",
        "note,U,y,x\n\"a, b\",0.002,-1,0.5\n,4,0.25,1\n",
        "\"x\",\"y\",\"u\"\n\"0,5\",\"-1\",\"0,002\"\n\"1\",\"0,25\",\"4\"\n",
        "sep=;\n;x;y;u\n0;0.5;-1;0.002\n1;1;0.25;4\n",
        "# u,y,x\n0.002,-1,0.5\n4,0.25,1\n",
        "# columns: x y u\n0.5 -1 0.002\n1 0.25 4\n",
        "# measured x and y\n0.5 -1 0.002\n1 0.25 4\n",
        "x,y,u\nmm,mm,Pa\n0.5,-1,0.002\n1,0.25,4\n",
        "x,y,Amplitude\n0.5,-1,0.002\n1,0.25,4\n",
        "x y u\n5.0D-01 -1.0d0 2D-3\n1 0.25 4\n",
        "Scan along x and y\nby hand\nx,y,u\n0.5,-1,0.002\n1,0.25,4\n",
        "x,y,u\n[-],[-],[-]\n0.5,-1,0.002\n1,0.25,4\n",
        "x y u\n0.5\t-1\t0.002\n1\t0.25\t4\n",
        "x, y, u\n0.5 -1 0.002\n1 0.25 4\n",
        "x\t\ty\tu\n0.5\t-1\t\t0.002\n1\t0.25\t4\n",
        "\t0.5\t-1\t0.002\n\t1\t0.25\t4\n",
        "y_mm x/mm u\n-1 0.5 0.002\n0.25 1 4\n",
        "id,x,y,p\n7,0.5,-1,0.002\n8,1,0.25,4\n",
        "% y   x   acpr.p_t (Pa) @ freq=1000\n-1 0.5 0.002\n0.25 1 4\n",
        "# y x u[hh:mm]\n-1 0.5 0.002\n0.25 1 4\n",
        "x,y,u,note\n0.5,-1,0.002,\"two\nlines, run 2\"\n1,0.25,4,\n",
        "My measurements\n0.5 -1 0.002\n1 0.25 4\n",
        // R's row names.
        "\"x\" \"y\" \"u\"\n\"1\" 0.5 -1 0.002\n\"7\" 1 0.25 4\n",
        "\"x\";\"y\";\"u\"\n\"a\";0,5;-1;0,002\n\"b\";1;0,25;4\n",
        "x\ty\tu\n1\t0.5\t-1\t0.002\n2\t1\t0.25\t4\n",
        "x,y,u\nleft,0.5,-1,0.002\nright,1,0.25,4\n",
        // Notes after the numbers, and labels that are none.
        "0.5 -1 0.002 # first, of 2\n1 0.25 4\n",
        "0.5,-1,0.002,# first\n1,0.25,4 # last\n",
        "x y u tag run\n0.5 -1 0.002 #3 1\n1 0.25 4 s#3 #ff0000\n",
        "x;y;u\n0,5;-1;0,002 # a; b\n1;0,25;4\t# 5\n",
        "x,y,probe,u\n0.5,-1,#1,0.002\n1,0.25,no #2,4 # again\n",
        // Header cells of two lines, and a quote that opens none.
        "x,y,\"pressure\n(Pa)\"\n0.5,-1,0.002\n1,0.25,4\n",
        "\"y\r\n[mm]\";\"x\r\nmm\";u\r\n-1;0,5;0,002\r\n0,25;1;4\r\n",
        "The 5\" pipe\nx,y,u,note\n0.5,-1,0.002,5\"\n1,0.25,4,\n",
        // Ansys, CST and Tecplot.
        "Grid Size: [1mm 1mm]\nX, Y, Scalar data \"Mag(<Ex,Ey>)\"\n0.5 -1  0.002\n1 0.25  4\n",
        "  x [mm]  y [mm]  Value [V]\n--------------------\n  0.5  -1  0.002\n  1  0.25  4\n",
        "#\"x [mm]\"\t\"y [mm]\"\t\"V [V]\"\n#-----------\n0.5\t-1\t0.002\n1\t0.25\t4\n",
        "VARIABLES = \"Y\", \"X\", \"T\"\nZONE I= 2 J= 1 F=POINT\n-1 0.5 0.002\n0.25 1 4\n",
        "TITLE = \"a\"\nVARIABLES = \"y [m]\"\n\"x [m]\"\n\"sound pressure\"\nZONE T=\"zone 1\"\n I=2, J=1, K=1\n \
         DATAPACKING=POINT\n DT=(SINGLE SINGLE SINGLE )\n -1 0.5 0.002\n 0.25 1 4\n",
        // Names that only look like decibels, a part of a complex value, or a file's signature.
        "x,y,p [dbar]\n0.5,-1,0.002\n1,0.25,4\n",
        "x,y,phase velocity\n0.5,-1,0.002\n1,0.25,4\n",
        "x,y,u_real\n0.5,-1,0.002\n1,0.25,4\n",
        "x,y,u,time,image,u_mag\n0.5,-1,0.002,1,a,1\n1,0.25,4,1,b,1\n",
        "MZ,x,y,u\n1,0.5,-1,0.002\n1,1,0.25,4\n",
    ] {
        let table = parse(text, true).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!(
            table.points,
            [DVec3::new(0.5, -1.0, 0.0), DVec3::new(1.0, 0.25, 0.0)],
            "{text:?}"
        );
        assert!(table.values == [0.002, 4.0].map(C::from) && !table.complex, "{text:?}");
    }
}

#[test]
fn the_ways_to_write_a_complex_value_read_the_same() {
    for text in [
        "x,y,re,im\n1,2,3e-4,-4e-4\n",
        "1 2 3e-4 -4e-4\n",
        "IM;RE;Y;X;note\n-0,0004;0,0003;2;1;a\n",
        "% X Y real(p) (Pa) imag(p) (Pa)\n1 2 3e-4 -4e-4\n",
        "x,y,u\n1,2,3e-4-4e-4i\n",
        "x,y,p\n1,2,3E-4 - 4E-4j\n",
        " (1.0e+00+0.0e+00j)  (2.0e+00+0.0e+00j)  (3.0e-04-4.0e-04j)\n",
        "x;y;u\n1;2;0,0003-0,0004i\n",
        "x,y,Magnitude (Pa),Phase (deg)\n1,2,5e-4,-53.130102354\n",
        "x y amp phase [rad]\n1 2 5e-4 -0.927295218\n",
        "x,y,mag_dB,phase_deg\n1,2,-66.020599913,306.869897646\n",
        "x,y,re,im,magnitude,phase\n1,2,3e-4,-4e-4,5e-4,1\n",
        "x,y,mag,phase\nm,m,Pa,Deg\n1,2,5e-4,-53.130102354\n",
        "x y mag phase\n[m] [m] [Pa] [rad]\n1 2 5e-4 -0.927295218\n",
        "# x y mag phase\n# m m Pa °\n1 2 5e-4 -53.130102354\n",
        "1, 2, 3e-4, -4e-4\n",
        "x,y,u,u_imag\n1,2,3e-4,-4e-4\n",
        "x,y,Im{u},u\n1,2,-4e-4,3e-4\n",
        "x,y,uRe,UIM\n1,2,3e-4,-4e-4\n",
        "x,y,u,u.real,u imaginary part [V]\n1,2,5e-4,3e-4,-4e-4\n",
        "x,y,u_abs,u_phase_deg\n1,2,5e-4,-53.130102354\n",
        "X, Y, Complex data \"Hx\"\n1 2  3e-4 -4e-4\n",
        "x y mag phase [pi rad]\n1 2 5e-4 -0.2951672353\n",
        "x,y,mag,phase (×π)\n1,2,5e-4,-0.2951672353\n",
        "x,y,mag,phase\nm,m,Pa,π rad\n1,2,5e-4,-0.2951672353\n",
        "x,y,mag,phase,note\nm,m,Pa,deg,\n1,2,5e-4,-53.130102354,\n",
        "x,y,abs(p) (Pa),arg(p) (rad) @ f=1\n1,2,5e-4,-0.927295218\n",
    ] {
        let table = parse(text, true).unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert!(table.complex && table.points == [DVec3::new(1.0, 2.0, 0.0)], "{text:?}");
        assert!((table.values[0] - C::new(3e-4, -4e-4)).norm() < 1e-12, "{text:?}");
    }
}

#[test]
fn points_need_no_values() {
    for text in ["x,y\n1,2\n", "1 2\n", "y,name,x\n2,probe,1\n", "1,2,nan\n"] {
        assert_eq!(parse(text, false).unwrap().points, [DVec3::new(1.0, 2.0, 0.0)], "{text:?}");
    }
    assert_eq!(parse("0,1\n0.5,0.5\n1,1\n", false).unwrap().points.len(), 3);
    assert!(
        parse("0,1\n0.5,0.5\n1.0,1.0\n", false).unwrap_err().contains("numbers of the columns")
    );
}

#[test]
fn points_with_no_header_are_refused_if_they_read_in_two_ways() {
    for (text, says) in [
        ("2 2\n0.5 1\n0.2 1\n", "the size of the table"),
        ("3,2\n0.5,1\n0.2,1\n0.1,1\n", "the size of the table"),
        ("2 2\n0 0\n0.5 0\n0 0.5\n0.5 0.5\n", "the size of the table"),
        ("0,5,1,5\n2,3\n", "decimal"),
    ] {
        let error = parse(text, false).unwrap_err();
        assert!(error.starts_with("t.csv:1:") && error.contains(says), "{text:?}: {error}");
    }
    for text in [
        "2 0\n0 1\n0 0\n",
        "2.0 2.0\n0.5 1\n0.2 1\n",
        "0,5\n1,5\n2,3\n",
        "0,0,0\n1,0,0\n1,1,0\n",
        "2,2\n0,2\n0,0\n",
        "1,2\n0.5,0.5\n0.2,0.1\n",
    ] {
        assert_eq!(parse(text, false).unwrap().points.len(), 3, "{text:?}");
    }
}

#[test]
fn a_bad_or_ambiguous_table_names_its_line_and_cause() {
    for (text, line, says) in [
        ("x,y,u\n1,2,3\n\n1,2,abc\n", 4, "column 3 (u) holds \"abc\""),
        ("x,y,u\r\n1,2,3\r\n1,,3\r\n", 3, "column 2 (y) has no value"),
        ("x,y,u\n1,2\n", 2, "column 3 (u) has no value"),
        ("x,y,re,im\n1,2,nan,3\n", 2, "column 3 (re) is not a finite number"),
        ("x,y,u\nnan,2,3\n", 2, "column 1 (x) is not a finite number"),
        ("x,y,u\n1,2,inf\n", 2, "not a finite number"),
        ("x,y,u\n#N/A,2,3\n", 2, "#N/A"),
        ("x,y,u\n0,5,1,5,3\n", 2, "5 cells"),
        ("x;y;u\n0,5;1;2\n1.234;1;2\n", 3, "decimal mark"),
        ("1,O.5,3\n1,2,3\n", 1, "neither a row of numbers nor a header"),
        ("a,b,c\n1,2,3\n", 1, "neither a row of numbers nor a header"),
        ("x,y,p,q\n1,2,3,4\n", 1, "no column `u`"),
        ("x,y,z\n1,2,3\n", 1, "column z"),
        ("x,y,u,U\n1,2,3,4\n", 1, "two columns"),
        ("1,2,3,4,5\n", 1, "no header"),
        ("x,y,magnitude,phase\n1,2,3,4\n", 1, "must say its unit"),
        ("x,y,mag,phase_deg\n1,2,-3,4\n", 2, "decibels"),
        ("x,y,mag,phase_deg\nm,m,dB,deg\n1,2,3,4\n", 1, "decibels"),
        ("x,y,magnitude\n1,2,3\n", 1, "a magnitude and a phase"),
        ("x,y,u,sigma\n1,2,3,0\n", 2, "column 4 (sigma)"),
        ("x,y,u\n1,2,3+i4\n", 2, "column 3 (u)"),
        ("x,y,u\n1+2i,2,3\n", 2, "column 1 (x)"),
        ("x,y,u,note\n1,2,3,\"a\n1,2,3,b\n", 2, "quote"),
        ("id,x,y,u\n#1,1,2,3\nA,1,2,3\n", 2, "like a comment"),
        ("0.1\n1,2,3\n", 1, "neither a row"),
        ("x\ty\tu\n0\t0\t1,234\n1\t1\t987\n", 2, "thousands"),
        ("x,y,phase (deg)\n1,2,3\n", 1, "complex"),
        ("x,y,u\nNA,NA,NA\n1,2,3\n", 2, "\"NA\""),
        ("x,y,u\n0.1m,0.2m,3Pa\n1,2,3\n", 2, "\"0.1m\""),
        ("x,y,u\nm,m,Pa\na,b,3\n1,2,3\n", 3, "\"a\""),
        ("0.1m 0.2m 3Pa\n1 2 3\n", 1, "neither a row"),
        ("id px py\n1 0.25 0.5\n", 1, "neither a row"),
        ("# id x y sound pressure\n1 0.25 0.5 3\n", 1, "neither a row"),
        ("% x  y  a.u (m) @ t=0  a.v (m) @ t=0\n1 2 3 4\n", 1, "no column `u`"),
        ("point id x y u\n1 0.25 0.5 0.3\n", 2, "4 cells"),
        ("x;y;u\n0;1;1.250\n1;0;980\n", 2, "thousands"),
        ("0,1,2\n0.5,1,3\n", 1, "the numbers of the columns"),
        ("0,0.5,1,3\n1,0.2,1,4\n2,0.1,1,5\n", 1, "counts the rows"),
        ("0.5,1,7,3\n0.2,1,7,4\n0.1,1,7,5\n", 1, "is constant"),
        ("x,y,u\n0.5,0.5,1.#INF\n", 2, "1.#INF"),
        ("x,y,u\n\"0\",\"1\",\"0.3\",\"0.9\"\n\"1\",\"0\",\"0.4\",\"0.8\"\n", 2, "4 cells"),
        ("2 3 1\n0.5 1 3\n0.2 1 4\n", 1, "the size of the table"),
        ("0,5,1,3\n0,25,2,4\n", 1, "decimal"),
        ("x,y,u\n1,5,0,3\n2,5,0,4\n", 2, "4 cells"),
        ("id x y u\n1 0.5 1 3 9\n2 0.2 1 4 9\n", 2, "5 cells"),
        ("x y u\n\"1\" 0.5 1 3\n\"2\" 0.2 1 NA\n", 3, "column 4 (u)"),
        ("x,y,u\n1,2,####\n", 2, "\"####\""),
        ("x y u\n1 2 3 #N/A\n", 2, "4 cells"),
        ("x,y,mag,phase\nm,m,Pa,-\n1,2,3,4\n", 1, "must say its unit"),
        ("x,y,mag,phase_rad\nm,m,Pa,deg\n1,2,3,4\n", 1, "just one of"),
        ("id,x,y\n1,2,3\n", 1, "no column `u`"),
        ("x,y,SPL [dB]\n1,2,3\n", 1, "in decibels"),
        ("x,y,E_dBuV\n1,2,3\n", 1, "in decibels"),
        ("x,y,u [dBFS]\n1,2,3\n", 1, "in decibels"),
        ("# x y u\n# m m dBW\n1 2 3\n", 1, "in decibels"),
        ("x y mag phase_deg\nm m dB re 1uPa deg\n1 2 3 4\n", 1, "in decibels"),
        ("x,y,db,phase_deg,sigma [dB]\n1,2,3,4,5\n", 1, "column 5 is in decibels"),
        ("x,y,u_mag,u_deg\n1,2,3,4\n", 1, "part of a complex value"),
        ("x,y,u_imag\n1,2,3\n", 1, "need both"),
        ("x,y,u,u_phase [deg]\n1,2,3,4\n", 1, "need both"),
        ("x,y,u,u_imag\n1,2,3+1i,4\n", 2, "is not real"),
        ("depth range u\n1 2 3\n", 1, "neither a row"),
        ("VARIABLES = r z p T\n1 2 3 4\n", 1, "neither a row"),
        ("VARIABLES = x y u\nZONE I=3, DATAPACKING=BLOCK\n1 2 3\n1 2 3\n1 2 3\n", 2, "Tecplot"),
        ("VARIABLES = x y u\nZONE N=3 E=1 F=FEPOINT\n0 0 1\n0 1 1\n1 0 1\n1 2 3\n", 2, "Tecplot"),
        ("x,y,u\r1,2,3\r1,2,a\r", 3, "\"a\""),
        ("", 1, "no rows"),
    ] {
        let error = parse(text, true).unwrap_err();
        assert!(
            error.starts_with(&format!("t.csv:{line}:")) && error.contains(says),
            "{text:?}: {error}"
        );
    }
}

#[test]
fn every_unit_of_decibels_is_20_log10() {
    for name in [
        "magnitude [dBuV/m]",
        "magnitude [dBµV]",
        "mag (dBW)",
        "abs [dBi]",
        "amplitude [DBFS]",
        "mag_dBm",
        "mag/dBuV/m",
        "magnitude [dB(A)]",
        "magnitude [dB re 20 uPa]",
        "magnitude [decibels]",
        "Magnitude [d Bu V/m]",
    ] {
        let table = parse(format!("x,y,{name},phase [deg]\n1,2,60,0\n"), true).unwrap();
        assert_eq!(table.values, [C::from(1000.0)], "{name}");
    }
}

#[test]
fn a_phase_in_any_other_unit_is_refused() {
    for unit in ["mrad", "µrad", "0.1 deg", "2pi rad", "rad/pi", "rad/s", "10^-3 rad", "cycles"] {
        for header in [
            format!("x,y,mag,phase [{unit}]"),
            format!("x,y,mag,phase\nm,m,Pa,{unit}"),
            format!("x,y,mag,phase_rad\nm,m,Pa,{unit}"),
        ] {
            let error = parse(format!("{header}\n1,2,3,4\n"), true).unwrap_err();
            assert!(error.contains("the phase must say its unit"), "{header}: {error}");
        }
    }
}

#[test]
fn a_column_that_may_complete_the_values_is_never_ignored() {
    for name in ["u_i", "p_imag", "EzIm", "ImPart", "Imaginärteil", "angle(u)", "u_ph", "Phase 1"]
    {
        let error = parse(format!("x,y,u,{name}\n1,2,3,4\n"), true).unwrap_err();
        assert!(error.contains("column 4 may be a part of a complex value"), "{name}: {error}");
    }
}

#[test]
fn rows_whose_values_are_all_nan_are_counted_and_left_out() {
    for text in [
        "x,y,u,sigma\n0,0,NaN,NaN\n1,2,3,1\n0,1,nan,\n",
        "0 0 Nan Nan\n1 2 3 0\n0 1 -nan nan\n",
        "x,y,u\n0,0,(nan+nanj)\n1,2,3\nNaN,NaN,NaN+0i\n",
    ] {
        let table = parse(text, true).unwrap();
        assert_eq!(table.points, [DVec3::new(1.0, 2.0, 0.0)], "{text:?}");
        assert_eq!((table.values, table.skipped), (vec![C::from(3.0)], 2), "{text:?}");
    }
    assert!(parse("x,y,u\n1,2,nan\n", true).unwrap_err().contains("every row are NaN"));
}

#[test]
fn a_file_that_is_no_text_is_named() {
    let zip = |entry: &str| {
        [&b"PK\x03\x04"[..], &[0; 26], entry.as_bytes(), b"\nx,y,u\n1,2,3\n"].concat()
    };
    let utf16: Vec<u8> = "x,y,u\n1,2,3\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(parse([b"\xff\xfe", &utf16[..]].concat(), true).unwrap().values, [C::from(3.0)]);
    for (bytes, says) in [
        (zip("xl/workbook.xml"), "a workbook"),
        (zip("mimetypeapplication/vnd.oasis.opendocument.spreadsheet"), "a workbook"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0\0\0".to_vec(), "a workbook"),
        (zip("arr_0.npy"), "a zip archive"),
        (b"\x1f\x8b\x08\0\0\0\0\0".to_vec(), "an archive (gz)"),
        (utf16, "an encoding other than"),
    ] {
        let error = parse(bytes, true).unwrap_err();
        assert!(error.contains(says) && error.contains("as CSV in UTF-8"), "{error}");
    }
}

#[test]
fn latin_1_is_named_only_where_it_matters() {
    let table = parse(b"At 20\xb0C\nx [\xb5m],y [\xb5m],mag [dB\xb5V],phase_deg\n1,2,60,0\n", true);
    assert_eq!(table.unwrap().values, [C::from(1000.0)]);
    for bytes in [
        &b"x,y,mag,phase [\xb0]\n1,2,3,4\n"[..],
        b"x,y,mag,phase [\xb5rad]\n1,2,3,4\n",
        b"x,y,mag,phase\nm,m,Pa,\xb0\n1,2,3,4\n",
        b"x_\xb5m,y_\xb5m,u\n1,2,3\n",
    ] {
        let error = parse(bytes, true).unwrap_err();
        assert!(error.contains("save it as UTF-8"), "{error}");
    }
}
