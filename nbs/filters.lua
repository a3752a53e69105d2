-- README.md lies one folder above index.ipynb, so its relative links and pictures need "nbs/" in front.
local function from_root(path)
  return (path:match("^%a+:") or path:match("^#")) and path or "nbs/" .. path
end

local readme = {
  Link = function(link)
    link.target = from_root(link.target)
    return link
  end,
  Image = function(image)
    return pandoc.Image(image.attributes["fig-alt"] or image.caption, from_root(image.src))
  end,
}

-- Quarto gives any page with a table the scripts for Jupyter's widgets, from the network. We have no widgets.
local site = {
  RawBlock = function(block)
    return block.text:match("requirejs@") and {} or nil
  end,
}

return { quarto.doc.is_format("gfm") and readme or site }
