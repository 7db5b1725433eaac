"""The numbers that the loops over VCF and BCF records share with their callers."""

#: In the counts that the loops write.
NO_CALL = -1
#: The columns of a table of records. START and STOP bound the samples' bytes. GT, DS, GP and HDS place
#: those fields (-1 if absent): in VCF by their number in FORMAT, in BCF by their offset. SITE_END is where
#: the record's line ends in the text of the sites.
START, STOP, N_ALT, GT, DS, GP, HDS, SITE_END = range(8)
N_COLUMNS, N_FIELDS = 8, 4
#: What may be wrong with a record.
BAD_RECORD, TOO_FEW, TOO_MANY, BAD_CALL, BAD_ALLELE, POLYPLOID, BAD_DOSAGE = range(1, 8)
#: Bytes after the last record, which a loop may read but does not use.
PADDING = 64
#: Room after the places of a line's cells, which are found up to 64 at a time.
SPARE_CELLS = 68
