"""From text to count blocks: tokens, stems, the vocabulary."""
