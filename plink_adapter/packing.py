"""How a .pgen holds dosages, and which of them are hard calls. Every other format is read to match."""

#: Dosages are whole steps of an allele, in 16 bits.
STEP_BITS = 14
STEPS = 1 << STEP_BITS
NO_DOSAGE = 0xFFFF
#: Among counts of an allele in two bits, a missing call.
MISSING = 3
#: plink2 makes a hard call of a dosage that is within 0.1 of a whole number, once rounded to those steps.
CALL_STEPS = STEPS // 10
CALL_DISTANCE = (CALL_STEPS + 0.5) / STEPS
