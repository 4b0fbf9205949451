"""Trains the colour detector: YOLO11n with SCSA, DySample, a P2 head and WIoU v3."""
