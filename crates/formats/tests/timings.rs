//! Tables of times, as people save them.

use clipscope_formats::{File, read_timings};

type Rows = Vec<(usize, usize, Option<f64>)>;

fn read(text: impl AsRef<[u8]>) -> Result<(Rows, Vec<String>), String> {
    let timings = read_timings(&File::new("t.csv", text.as_ref())).map_err(|error| error.to_string())?;
    Ok((
        timings.rows.iter().map(|row| (row.workers, row.batch_per_worker, row.epoch_seconds)).collect(),
        timings.notes.iter().map(ToString::to_string).collect(),
    ))
}

#[test]
fn every_way_of_saving_a_table_gives_its_figures() {
    let expected = vec![(1, 32, Some(1023.5)), (1, 2048, None), (2, 32, Some(16.125))];
    for text in [
        "workers,batch_per_worker,epoch_seconds\n1,32,1023.5\n1,2048,OOM\n2,32,16.125\n",
        "\u{feff}Times, in seconds, of ResNet-18;;\r\nby GPU, batch, time\r\n;;\r\nWORKERS;Batch_Per_Worker;Epoch_Seconds\r\n1;32;1.023,5\r\n\r\n1;2.048;oom\r\n2;32;16,125\r\n",
        "sep=;\nGPUs;Batch size per GPU;Time (s)\n1;32;1 023,5\n;2 048;Out of memory\n2;32;16,125\nMeasured in May\n",
        "Epoch time\t# GPUs\tbatch\n1,023.5 s\t1\t32\nCUDA OOM\t1\t2,048\n16.125s\t2 GPUs\t32.0\n-\t4\t32",
        "\"workers\",\"batch\",\"seconds\"\r1,32,\"1023,5\"\r1,2048,OOM\r2,32,\"16,125\"\r",
        ",n_gpus,global batch,comm time,step time,time per epoch (ms),images/s\n0,1,32,0,1,1023500,5\n1,1,2048,,,OOM,\n2,2,64,3,1,16125,9",
        "workers  batch   time\n1        32   17:03.5\n1      2048   OOM\n2        32   16.125\n",
        "# GPUs,Global batch,Time (ms)\n# a comment, of 1, 2\n1,32,1023500\n1,2048,OOM\n2,64,16125",
        "workers,batch,epoch_secs\n1-GPU,32,1023.5 ± 0.1\n,2048,OOM\n2 GPUs,,\n,64,-\n,32,16.125",
        "GPUs  Batch size  Time (s)  Speedup\n1     32          1023.5    1\n1     2048        OOM       -\n2     32          16.125    63",
        "Epoch time, by batch size, by GPUs\nGPUs,batch,Training time without data loading (s)\n1,32,1023.5\n1,2048,OOM\n2,32,16.125",
        "GPU,num_workers,num_gpus,batch,Total time,Time per epoch\nA40,8,1,32,9,1023.5\nA40,8,1,2048,9,OOM\nA40,8,2,32,9,16.125",
        "1,32,1023.5\n1,2048,OOM\n2,32,16\n2,32,16.25",
    ] {
        assert_eq!(read(text).unwrap().0, expected, "{text}");
        let utf16: Vec<u8> = "\u{feff}"
            .encode_utf16()
            .chain(text.trim_start_matches('\u{feff}').encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect();
        assert_eq!(read(utf16).unwrap().0, expected, "{text}");
    }
}

#[test]
fn a_column_settles_its_decimal_mark() {
    let times = |cells: [&str; 2]| {
        let rows = read(format!("workers;batch;seconds\n1;1;{}\n2;1;{}", cells[0], cells[1]))?.0;
        Ok::<_, String>([0, 1].map(|nth| rows[nth].2.unwrap()))
    };
    assert_eq!(times(["1.240", "340,5"]), Ok([1240.0, 340.5]));
    assert_eq!(times(["1,240", "340.5"]), Ok([1240.0, 340.5]));
    assert_eq!(times(["23,550", "18"]), Ok([23.55, 18.0]));
    assert_eq!(times(["2.5", "1,5 h"]), Ok([2.5, 5400.0]));
    assert!(times(["1,240", "650"]).unwrap_err().contains("\"1,240\" may have"));
}

#[test]
fn what_is_guessed_or_passed_over_is_noted() {
    let (_, notes) = read("1,32,2\n2,32,\n1,32,4").unwrap();
    assert!(
        notes[0].contains("no headings") && notes[1].contains('2') && notes[2].contains("1 × 32"),
        "{notes:?}"
    );
    assert_eq!(read("workers,batch,seconds\n1,32,2").unwrap().1, [""; 0]);
}

#[test]
fn a_table_that_cannot_be_read_is_refused_with_its_line() {
    for (rows, expected) in [
        ("", "it has no times"),
        ("1,32,fast", "line 2 has \"fast\" for the time"),
        ("1,32,0", "line 2 has \"0\" for the time"),
        ("1,32,-4", "for the time"),
        ("1,32,inf", "for the time"),
        ("1,32,5\n0,32,5", "line 3 has \"0\" for the workers"),
        ("1.5,32,5", "for the workers"),
        ("1,,5", "for the batch"),
        ("1,32,23,55", "semicolons"),
        ("1,32,5\ntime,batch,gpus\n4,32,2", "line 3 begins a table with other columns"),
    ] {
        let message = read(format!("workers,batch,seconds\n{rows}")).unwrap_err();
        assert!(message.starts_with("t.csv: ") && message.contains(expected), "{message}");
    }
    for (text, expected) in [
        ("", "it is empty"),
        ("batch,1 GPU,2 GPUs\n32,5,3", "no column for an epoch's time"),
        ("nodes,gpus_per_node,batch,time\n2,4,32,5", "no column for the workers"),
        ("PK\x03\x04", "workbook"),
    ] {
        assert!(read(text).unwrap_err().contains(expected), "{text}");
    }
}
