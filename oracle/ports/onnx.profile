assay-profile 1
# The graphs that `assay export` can write.
dtypes all
forms all
ops all -erfc -assign -grad -rand -uniform -normal -randint -multinomial
lacks conv1d conv2d conv3d i16 i32 i64 u16 u32 u64
lacks conv_transpose1d conv_transpose2d conv_transpose3d integers
lacks maxpool1d maxpool2d maxpool3d i64 u64
lacks attention f64
