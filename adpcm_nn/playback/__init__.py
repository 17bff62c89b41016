"""What is done to audio after the exact decode. None of it feeds back."""
