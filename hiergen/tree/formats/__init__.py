"""The notations in which trees and taxonomies are written."""
