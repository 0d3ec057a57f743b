//! The library of float operators, as a module that the worker fetches only when a model needs it.

#[cfg(target_arch = "wasm32")]
pub mod exports {
    use clipscope_float::{Session, load_here, wire};
    use wasm_bindgen::prelude::*;

    #[wasm_bindgen]
    pub struct FloatSession(Box<dyn Session>);

    #[wasm_bindgen]
    impl FloatSession {
        #[wasm_bindgen(constructor)]
        pub fn new(onnx: Vec<u8>) -> Result<Self, String> {
            load_here(onnx).map(Self)
        }

        pub fn run(&self, inputs: &[u32]) -> Result<Vec<u32>, String> {
            self.0.run(wire::unpack(inputs).into_iter().flatten().collect()).map(wire::pack)
        }
    }
}

fn main() {}
