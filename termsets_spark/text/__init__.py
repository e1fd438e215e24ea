"""From text to count batches: tokens, stems, the vocabulary."""
