assay-profile 1
math strict
freedoms +flush-subnormals
dtypes f32 i32 bool
ops -sort
budget sin 2.5 1e-7
