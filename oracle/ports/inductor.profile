# These lines follow those of torch.profile.

# It computes f16 and bf16 in f32, and drops the roundings between the ops that it fuses.
freedoms +wide-intermediates
