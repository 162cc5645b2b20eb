"""The steps that commands are made of: values in, values out."""
