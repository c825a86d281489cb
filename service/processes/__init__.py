"""The processes behind `insignia serve` and `insignia worker`."""
