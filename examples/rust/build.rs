//! Links the core. TVM_FFI_LIBDIR names its folder; by default `tvm-ffi-config` is asked.

use std::{env, process::Command};

fn main() {
    let folder = env::var("TVM_FFI_LIBDIR").unwrap_or_else(|_| {
        let asked = Command::new("tvm-ffi-config").arg("--libdir").output();
        let answer = asked.expect("install Tether, or set TVM_FFI_LIBDIR").stdout;
        String::from_utf8_lossy(&answer).trim_end().to_owned()
    });
    println!("cargo:rerun-if-env-changed=TVM_FFI_LIBDIR");
    println!("cargo:rustc-link-search=native={folder}");
    println!("cargo:rustc-link-lib=tvm_ffi");
    for word in ["-Xlinker", "-rpath", "-Xlinker", &folder] {
        println!("cargo:rustc-link-arg={word}");
    }
}
