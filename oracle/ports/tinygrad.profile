assay-profile 1
# Its rewrite rules treat floats as real numbers, and it divides by multiplying with a reciprocal.
math fast
freedoms +narrow-accumulator
elements 16777216

# Its generator, its adjoints and its order of assignments are its own. It has no call for our scatter.
ops -rand -uniform -normal -randint -multinomial -grad -assign -scatter_add -copy -shard

# These are formulas over exp2, log2 and sin, computed in the operand's dtype.
ops -cos                      # sin(pi/2 - x), whose error grows with x
lacks tanh erf sigmoid pow f16 bf16
budget all 8
budget sin 8 1e-6
budget sigmoid 1024
budget exp 1024               # exp2(x / ln 2) multiplies one rounding by the exponent
budget pow 2048
budget tanh 8 1e-6
budget erf 8 2e-6             # Abramowitz and Stegun 7.1.26
unspecified large sin
