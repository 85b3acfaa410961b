use std::cell::RefCell;
use std::collections::HashSet;
use std::ffi::{c_char, CStr};
use std::{panic, thread};

#[repr(C)]
pub struct Summary { words: u64, mean: f64 }

#[no_mangle]
pub unsafe extern "C" fn summarise(text: *const c_char) -> Summary {
    let words: HashSet<_> = CStr::from_ptr(text).to_str().unwrap().split(' ').collect();
    let letters: usize = words.iter().map(|w| w.len()).sum();
    Summary { words: words.len() as u64, mean: letters as f64 / words.len() as f64 }
}

thread_local!(static SEEN: RefCell<Vec<u32>> = RefCell::new(vec![7]));

#[no_mangle]
pub extern "C" fn survives_panics(threads: u32) -> u32 {
    panic::set_hook(Box::new(|_| {}));
    let work = |i| {
        SEEN.with_borrow_mut(|seen| seen.push(i));
        let caught = panic::catch_unwind(|| SEEN.with_borrow(|seen| seen[2])).is_err();
        SEEN.with_borrow(|seen| seen.iter().sum::<u32>()) * caught as u32
    };
    work(100) + (0..threads).map(|i| thread::spawn(move || work(i)).join().unwrap()).sum::<u32>()
}
