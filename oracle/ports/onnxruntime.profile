# These lines follow those of onnx.profile.
elements 16777216
dtypes -bf16
# ONNX leaves a NaN in these open.
unspecified nan max min maximum minimum relu sign maxpool2d argmax argmin sort topk
