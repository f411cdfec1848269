#![cfg(test)]

use std::io::{Read, Write};
use std::sync::Barrier;

use precast_storage::{Appended, Chain, Location, find};

/// Runs `test` in an empty folder on disk and on HDFS.
fn on_each_store(test: impl Fn(&str)) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().canonicalize().unwrap().join("a store");
    test(path.to_str().unwrap());
    match std::env::var("PRECAST_TEST_HDFS") {
        Ok(hdfs) => test(&format!("{hdfs}{}", path.display())),
        Err(_) => writeln!(std::io::stderr(), "skipped on HDFS: PRECAST_TEST_HDFS is not set").unwrap(),
    }
}

fn chain(uri: &str) -> Chain {
    Chain::new(Location::parse(uri).unwrap(), ".json")
}

#[test]
fn of_racing_writers_exactly_one_wins() {
    on_each_store(|uri| {
        let (writers, barrier) = ([chain(uri), chain(uri), chain(uri)], Barrier::new(3));
        for number in 1..=5 {
            let race = |id: usize| {
                barrier.wait();
                writers[id].append(number, vec![id as u8; 1000]).unwrap()
            };
            let outcomes =
                std::thread::scope(|s| [0, 1, 2].map(|id| s.spawn(move || race(id))).map(|t| t.join().unwrap()));
            let winners: Vec<_> = (0..3).filter(|&id| outcomes[usize::from(id)] == Appended::Won).collect::<Vec<u8>>();
            assert_eq!(winners.len(), 1, "{uri}: {outcomes:?}");
            assert_eq!(writers[0].read(number).unwrap().unwrap(), vec![winners[0]; 1000]);
        }
    });
}

#[test]
fn a_reader_never_sees_half_a_file() {
    const LENGTH: usize = 2 << 20;
    on_each_store(|uri| {
        let chain = chain(uri);
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| (1..=4).all(|n| chain.append(n, vec![7; LENGTH]).unwrap() == Appended::Won));
            while !writer.is_finished() {
                if let Some(&number) = chain.numbers().unwrap().last() {
                    assert_eq!(chain.read(number).unwrap().unwrap().len(), LENGTH);
                }
            }
            assert!(writer.join().unwrap());
        });
    });
}

#[test]
fn a_writer_of_a_pruned_number_loses() {
    on_each_store(|uri| {
        let chain = chain(uri);
        assert!((1..=3).all(|number| chain.append(number, vec![1]).unwrap() == Appended::Won));
        chain.prune(2).unwrap();
        assert_eq!(chain.numbers().unwrap(), [2, 3]);
        assert_eq!(chain.append(1, vec![2]).unwrap(), Appended::Lost);
    });
}

#[test]
fn other_names_are_not_part_of_a_chain() {
    on_each_store(|uri| {
        let other = Chain::new(Location::parse(uri).unwrap(), ".json.tmp");
        assert_eq!(other.append(9, vec![1]).unwrap(), Appended::Won);
        assert!(chain(uri).numbers().unwrap().is_empty());
    });
}

#[test]
fn finds_files_folders_and_globs() {
    on_each_store(|uri| {
        for folder in ["app-1", "app-2/deep", "app-2/.hidden", "other"] {
            assert_eq!(chain(&format!("{uri}/{folder}")).append(1, folder.into()).unwrap(), Appended::Won);
        }
        let contents = |pattern: &str| -> Result<Vec<String>, String> {
            let files = find(&format!("{uri}/{pattern}")).map_err(|e| e.to_string().replace(uri, ""))?;
            let read = |file: &precast_storage::File| {
                let mut text = String::new();
                file.open().unwrap().read_to_string(&mut text).unwrap();
                text
            };
            Ok(files.iter().map(read).collect())
        };
        assert_eq!(contents("").unwrap(), ["app-1", "app-2/deep", "other"]);
        assert_eq!(contents("app-*").unwrap(), ["app-1", "app-2/deep"]);
        assert_eq!(contents("*/*.json").unwrap(), ["app-1", "other"]);
        assert_eq!(contents("other/00000000000000000001.json").unwrap(), ["other"]);
        assert_eq!(contents("gone").unwrap_err(), "/gone: no such file or folder");
        assert_eq!(contents("gone*").unwrap_err(), "/gone*: no file matches");
    });
}

#[test]
fn refuses_other_schemes_and_credentials_in_a_uri() {
    let error = |uri| Location::parse(uri).err().unwrap().to_string();
    assert_eq!(error("ftp://files/x"), "ftp://files/x: unknown scheme: use a local path, hdfs:// or s3://");
    assert!(!error("s3://key:secret@bucket/x").contains("secret"));
}
