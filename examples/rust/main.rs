//! Loads a kernel library and calls its `scale`, through the C ABI and with no crates.

use std::ffi::{c_char, c_void, CStr, CString};
use std::marker::PhantomData;
use std::process::ExitCode;
use std::{env, ptr, slice};

// Type indices, from c_api.h. From OBJECT on, the payload is a counted reference.
const NONE: i32 = 0;
const BOOL: i32 = 2;
const FLOAT: i32 = 3;
const DL_TENSOR_PTR: i32 = 7;
const RAW_STR: i32 = 8;
const OBJECT: i32 = 64;
const FUNCTION: i32 = 68;

#[repr(C)]
struct Bytes {
    data: *const c_char,
    size: usize,
}

impl Bytes {
    /// # Safety
    /// `data` must point to `size` bytes.
    unsafe fn to_text(&self) -> String {
        String::from_utf8_lossy(slice::from_raw_parts(self.data.cast(), self.size)).into_owned()
    }
}

/// The start of an error: the header of every object, and then the cell's first two members.
#[repr(C)]
struct ErrorObject {
    header: [u64; 3],
    kind: Bytes,
    message: Bytes,
}

#[repr(C)]
struct DLTensor {
    data: *mut c_void,
    device: [i32; 2],
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// A `TVMFFIAny` that borrows whatever it points to.
#[repr(C)]
#[derive(Clone, Copy)]
struct View<'a> {
    type_index: i32,
    padding: u32,
    payload: u64,
    borrows: PhantomData<&'a ()>,
}

impl<'a> View<'a> {
    fn new(type_index: i32, payload: u64) -> Self {
        View {
            type_index,
            padding: 0,
            payload,
            borrows: PhantomData,
        }
    }

    fn text(text: &'a CStr) -> Self {
        Self::new(RAW_STR, text.as_ptr() as u64)
    }
}

/// A `TVMFFIAny` that owns its reference, as a call's result does.
struct Value(View<'static>);

impl Drop for Value {
    fn drop(&mut self) {
        if self.0.type_index >= OBJECT {
            unsafe { TVMFFIObjectDecRef(self.0.payload as *mut c_void) };
        }
    }
}

extern "C" {
    fn TVMFFIFunctionGetGlobal(name: *const Bytes, out: *mut *mut c_void) -> i32;
    fn TVMFFIFunctionCall(f: *mut c_void, args: *const View, count: i32, out: *mut View) -> i32;
    fn TVMFFIErrorMoveFromRaised(out: *mut *mut ErrorObject);
    fn TVMFFIObjectDecRef(object: *mut c_void) -> i32;
}

/// A failed call leaves its error in a slot of the calling thread.
fn check(status: i32) -> Result<(), String> {
    if status == 0 {
        return Ok(());
    }
    let mut error = ptr::null_mut();
    unsafe {
        TVMFFIErrorMoveFromRaised(&mut error);
        let text = format!(
            "{}: {}",
            (*error).kind.to_text(),
            (*error).message.to_text()
        );
        TVMFFIObjectDecRef(error.cast());
        Err(text)
    }
}

struct Function(Value);

impl Function {
    fn global(name: &str) -> Result<Function, String> {
        let bytes = Bytes {
            data: name.as_ptr().cast(),
            size: name.len(),
        };
        let mut handle = ptr::null_mut();
        check(unsafe { TVMFFIFunctionGetGlobal(&bytes, &mut handle) })?;
        if handle.is_null() {
            return Err(format!("there is no global function {name}"));
        }
        Ok(Function(Value(View::new(FUNCTION, handle as u64))))
    }

    fn from_library(path: &CStr, name: &CStr) -> Result<Function, String> {
        let module = Function::global("ffi.ModuleLoadFromFile")?.call(&[View::text(path)])?;
        let query = [module.0, View::text(name), View::new(BOOL, 0)];
        let found = Function::global("ffi.ModuleGetFunction")?.call(&query)?;
        match found.0.type_index {
            FUNCTION => Ok(Function(found)),
            _ => Err(format!("{path:?} has no function {name:?}")),
        }
    }

    fn call(&self, args: &[View]) -> Result<Value, String> {
        let Function(Value(function)) = self;
        let (handle, count) = (function.payload as *mut c_void, args.len() as i32);
        let mut result = Value(View::new(NONE, 0));
        check(unsafe { TVMFFIFunctionCall(handle, args.as_ptr(), count, &mut result.0) })?;
        Ok(result)
    }
}

fn run(path: &CStr) -> Result<(), String> {
    let scale = Function::from_library(path, c"scale")?;
    let mut data = [1f32, 2.0, 3.0];
    let (shape, strides) = ([data.len() as i64], [1]);
    let x = DLTensor {
        data: data.as_mut_ptr().cast(),
        device: [1, 0], // the CPU
        ndim: 1,
        code: 2, // float
        bits: 32,
        lanes: 1,
        shape: shape.as_ptr(),
        strides: strides.as_ptr(),
        byte_offset: 0,
    };
    let tensor = View::new(DL_TENSOR_PTR, ptr::from_ref(&x) as u64);
    scale.call(&[tensor, View::new(FLOAT, 2.5f64.to_bits())])?;
    println!("{data:?}");
    Ok(())
}

fn main() -> ExitCode {
    let path = env::args().nth(1).unwrap_or("scale.so".into());
    match run(&CString::new(path).expect("an argument has no NUL")) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
