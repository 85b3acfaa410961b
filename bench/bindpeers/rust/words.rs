use std::collections::HashSet;
use std::ffi::{c_char, CStr};

#[no_mangle]
pub unsafe extern "C" fn distinct_words(text: *const c_char) -> usize {
    let text = CStr::from_ptr(text).to_string_lossy().to_lowercase();
    text.split_whitespace().collect::<HashSet<_>>().len()
}
