"""Methods in which a student network learns from a fixed teacher."""
