int device_library_clamp(int value, int limit) { return min(value, limit); }
