// SVG paths around (0, 0). The value is strict JSON, since export/svg.py reads it too.
export const PATHS = {
  "shapes": {
    "input": "M-11-12h22a5 5 0 0 1 5 5v14a5 5 0 0 1-5 5h-22a5 5 0 0 1-5-5v-14a5 5 0 0 1 5-5z",
    "call": "M-12 0a12 12 0 1 0 24 0a12 12 0 1 0-24 0z",
    "tool": "M-2-14.5q2-2 4 0l12.5 12.5q2 2 0 4l-12.5 12.5q-2 2-4 0l-12.5-12.5q-2-2 0-4z",
    "response": "M0-16l4.9 9.8 10.8 1.6-7.8 7.6 1.8 10.8-9.7-5.1-9.7 5.1 1.8-10.8-7.8-7.6 10.8-1.6z"
  },
  "signs": {
    "running": "M0-5a5 5 0 1 1-5 5",
    "completed": "M-4.5 0.5l3 3 6-6.5",
    "cached": "M1.5-6l-5 6.5h7l-5 6",
    "partial": "M-5 1q2.5-5 5-1t5-1",
    "failed": "M-3.5-3.5l7 7m0-7l-7 7",
    "invalid": "M0-5v5.5m0 4v0.1",
    "skipped": "M-4 0h8",
    "breaker": "M-2.5-4v8m5-8v8",
    "stopped": "M-3-3h6v6h-6z",
    "omitted": "M-5 0h0.1m4.9 0h0.1m4.9 0h0.1"
  },
  "stack": "M5-15.5l13.5 13.5q2 2 0 4l-13.5 13.5",
  "retried": "M19.5-13a4.5 4.5 0 1 1-1.6-3.4m0.6-3.1v3.5h-3.5",
  "asks": "M-17-12a4 4 0 1 0 8 0a4 4 0 1 0-8 0z",
  "arrow": "M0 0.5l6 3-6 3z"
};
