# Packages, and their checks under a real systemd.
