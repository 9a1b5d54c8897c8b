"""The small edits that real fixes most often make, for any language that the index parses.

The kinds are those of TBar (Liu et al., 2019), PraPR (Ghanbari et al., 2019) and ManySStuBs4J
(Karampatsis and Sutton, 2020). None removes a statement.
"""
