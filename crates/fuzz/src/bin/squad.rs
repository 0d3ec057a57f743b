#![cfg_attr(fuzzing, no_main)]

clipscope_fuzz::target!(squad);
