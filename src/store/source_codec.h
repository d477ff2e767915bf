/* The optional chunks that line coverage needs: line tables, source texts and the label. */
#pragma once

#include "store/chunk.h"
#include "store/recording.h"

/* Bytes of any size as a run of optional chunks; none if there are no bytes. */
MUST_CHECK struct error *optional_bytes_write(struct chunk_writer *writer, enum chunk_tag tag,
                                              const struct buffer *bytes);

/* Appends the contents of all chunks with that tag that come next. */
MUST_CHECK struct error *optional_bytes_read(struct chunk_reader *reader, enum chunk_tag tag,
                                             struct buffer *bytes);

MUST_CHECK struct error *label_write(struct chunk_writer *writer,
                                     const struct recording *recording);
MUST_CHECK struct error *label_read(struct chunk_reader *reader, struct recording *recording);

MUST_CHECK struct error *source_texts_write(struct chunk_writer *writer, const source_texts *texts);
MUST_CHECK struct error *source_texts_read(struct chunk_reader *reader, source_texts *texts);
