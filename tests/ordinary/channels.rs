// Threads, channels, a panic that unwinds, and a child.
use std::{collections::HashMap, process::Command, sync::mpsc, thread};

fn main() {
    let (sender, receiver) = mpsc::sync_channel(2);
    for worker in 0..4u64 {
        let sender = sender.clone();
        thread::spawn(move || {
            for round in 0..20 {
                let table: HashMap<_, _> = (0..20000).map(|i| (i * i % 9973, i + worker)).collect();
                sender.send(table.values().sum::<u64>() + round).unwrap();
            }
        });
    }
    drop(sender);
    println!("{}", receiver.iter().sum::<u64>());
    println!("{}", thread::spawn(|| panic!("on purpose")).join().is_err());
    println!("{:?}", Command::new("echo").arg("child").output().unwrap().stdout);
}
